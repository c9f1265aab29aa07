/** Every parameter of libpq 18, and those of the `pg` package that version 1 passed on. */

import { editDistance, nearest } from "../../../base/nearest.ts";

/** Its message never quotes a value, since a misplaced password can land in any. */
export class InvalidUrlError extends Error {}

interface Parameter {
  /** Gives the value where neither the URL nor a service does. */
  readonly variable?: string;
  /** The values that are honoured, if not all are. */
  readonly takes?: readonly string[] | typeof WHOLE_NUMBER;
  /** Why others are not. */
  readonly because?: string;
}

const WHOLE_NUMBER = "a whole number";
const MOST_EDITS_OF_A_SLIP = 2;
const SWITCH = ["0", "1"];
const TLS_VERSIONS = ["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"];
const NO_OAUTH = { takes: [], because: "Busway does not sign in with OAuth" };
const NO_SCRAM_KEYS = { takes: [], because: "Busway signs in with a password or a certificate" };

const PARAMETERS = {
  host: { variable: "PGHOST" },
  hostaddr: { variable: "PGHOSTADDR" },
  port: { variable: "PGPORT" },
  dbname: { variable: "PGDATABASE" },
  user: { variable: "PGUSER" },
  password: { variable: "PGPASSWORD" },
  passfile: { variable: "PGPASSFILE" },
  service: { variable: "PGSERVICE" },
  options: { variable: "PGOPTIONS" },
  application_name: { variable: "PGAPPNAME" },
  fallback_application_name: {},
  client_encoding: { takes: ["UTF8", "UTF-8", "UNICODE", "auto"], because: "Busway's text is UTF-8" },
  connect_timeout: { variable: "PGCONNECT_TIMEOUT", takes: WHOLE_NUMBER },
  target_session_attrs: {
    variable: "PGTARGETSESSIONATTRS",
    takes: ["any", "read-write", "primary"],
    because: "Busway must write",
  },
  load_balance_hosts: { variable: "PGLOADBALANCEHOSTS", takes: ["disable", "random"] },
  keepalives: { takes: WHOLE_NUMBER },
  keepalives_idle: { takes: WHOLE_NUMBER },
  keepalives_interval: { takes: WHOLE_NUMBER },
  keepalives_count: { takes: WHOLE_NUMBER },
  tcp_user_timeout: { takes: WHOLE_NUMBER },
  replication: { takes: ["false", "off", "no", "0"], because: "Busway needs an ordinary session" },
  min_protocol_version: { variable: "PGMINPROTOCOLVERSION", takes: ["3.0"], because: "Busway speaks protocol 3.0" },
  max_protocol_version: { variable: "PGMAXPROTOCOLVERSION", takes: ["3.0", "3.2", "latest"] },

  sslmode: {
    variable: "PGSSLMODE",
    takes: ["disable", "allow", "prefer", "require", "verify-ca", "verify-full", "no-verify"],
  },
  requiressl: { variable: "PGREQUIRESSL", takes: SWITCH },
  sslnegotiation: { variable: "PGSSLNEGOTIATION", takes: ["postgres", "direct"] },
  sslrootcert: { variable: "PGSSLROOTCERT" },
  sslcrl: { variable: "PGSSLCRL" },
  sslcrldir: { variable: "PGSSLCRLDIR" },
  sslcert: { variable: "PGSSLCERT" },
  sslkey: { variable: "PGSSLKEY" },
  sslpassword: {},
  sslcertmode: {
    variable: "PGSSLCERTMODE",
    takes: ["disable", "allow"],
    because: "Node does not tell whether a server asked for a certificate",
  },
  sslsni: { variable: "PGSSLSNI", takes: SWITCH },
  // Only an offer, which no server of a version that Busway runs on takes up.
  sslcompression: { variable: "PGSSLCOMPRESSION", takes: SWITCH },
  ssl_min_protocol_version: { variable: "PGSSLMINPROTOCOLVERSION", takes: TLS_VERSIONS },
  ssl_max_protocol_version: { variable: "PGSSLMAXPROTOCOLVERSION", takes: TLS_VERSIONS },
  sslkeylogfile: { takes: [], because: "Busway writes no TLS keys to a file" },

  channel_binding: { variable: "PGCHANNELBINDING", takes: ["disable", "prefer", "require"] },
  require_auth: { variable: "PGREQUIREAUTH" },
  requirepeer: { variable: "PGREQUIREPEER", takes: [], because: "Node cannot tell who is behind a socket" },
  gssencmode: { variable: "PGGSSENCMODE", takes: ["disable", "prefer"], because: "Busway has no GSSAPI" },
  // These three apply only where the server asks for GSSAPI, which is refused then.
  krbsrvname: {},
  gsslib: {},
  gssdelegation: {},
  scram_client_key: NO_SCRAM_KEYS,
  scram_server_key: NO_SCRAM_KEYS,
  oauth_issuer: NO_OAUTH,
  oauth_client_id: NO_OAUTH,
  oauth_client_secret: NO_OAUTH,
  oauth_scope: NO_OAUTH,

  ssl: { takes: ["true", "1", "false", "0", "no-verify"] },
  uselibpqcompat: { takes: ["true", "false"] },
  query_timeout: { takes: WHOLE_NUMBER },
  statement_timeout: {},
  lock_timeout: {},
  idle_in_transaction_session_timeout: {},
} satisfies Record<string, Parameter>;

export type ParameterName = keyof typeof PARAMETERS;
/** No value is empty. */
export type Parameters = { [Name in ParameterName]?: string };
export type Environment = Readonly<Record<string, string | undefined>>;

const TABLE: Readonly<Record<ParameterName, Parameter>> = PARAMETERS;
const NAMES = Object.keys(TABLE).filter(isParameterName);

export function isParameterName(name: string): name is ParameterName {
  return Object.hasOwn(PARAMETERS, name);
}

/** Another program's, such as Prisma's `schema`, which version 1 let pass. A slip that could turn TLS off is not. */
export function isForeignName(name: string): boolean {
  return !/^ssl/i.test(name) && NAMES.every((known) => editDistance(name.toLowerCase(), known) > MOST_EDITS_OF_A_SLIP);
}

/** Refuses by name what is unknown or cannot be honoured. An empty value is as good as none. */
export function readParameter(name: string, value: string, subject = `The parameter '${name}'`): Parameters {
  if (!isParameterName(name)) {
    throw new InvalidUrlError(`${subject} is not known. Did you mean '${nearest(name, NAMES)}'?`);
  }
  if (value === "") return {};
  const { takes, because } = TABLE[name];
  if (takes === undefined) return { [name]: value };
  if (takes === WHOLE_NUMBER) {
    if (/^\s*[+-]?\d{1,9}\s*$/.test(value)) return { [name]: value };
    throw new InvalidUrlError(`${subject} must be ${WHOLE_NUMBER}.`);
  }
  const choice = takes.find((candidate) => candidate.toLowerCase() === value.toLowerCase());
  if (choice !== undefined) return { [name]: choice };
  const demand = takes.length === 0 ? "is not supported" : `must be ${takes.join(" or ")}`;
  throw new InvalidUrlError(`${subject} ${demand}${because === undefined ? "" : `, because ${because}`}.`);
}

/** Adds what the PG* variables say of the parameters that are not given. */
export function withVariables(given: Parameters, environment: Environment): Parameters {
  const parameters = { ...given };
  for (const name of NAMES) {
    const { variable } = TABLE[name];
    if (variable === undefined || name in given) continue;
    Object.assign(parameters, readParameter(name, environment[variable] ?? "", `The variable ${variable}`));
  }
  return parameters;
}
