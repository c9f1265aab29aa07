/** The grammar of libpq's URLs, which `URL` cannot read: they may have several hosts, or none. */

import { unbracketed } from "../../../base/hosts.ts";
import { InvalidUrlError, isForeignName, isParameterName, type Parameters, readParameter } from "./parameters.ts";

const HOW_TO_WRITE =
  "Write it as postgres://user:password@host:5432/database, with any special characters percent-encoded.";
const HOST_AND_PORT = /^(\[[^\]]+\]|[^:[\]]*)(?::(.*))?$/;
/** `+` is a plus to libpq and was a space to version 1. As a plus, this would be no valid option. */
const FORM_ENCODED_OPTIONS = /^-c\+|\+-[c-]/;

export function parametersOfUrl(url: string, passOver: (name: string) => void): Parameters {
  const [, afterScheme] = /^postgres(?:ql)?:\/\/(.*)$/s.exec(url.trim()) ?? [];
  if (afterScheme === undefined) throw new InvalidUrlError(HOW_TO_WRITE);
  const credentialsEnd = endOfCredentials(afterScheme);
  const [user, password] = splitAt(afterScheme.slice(0, Math.max(credentialsEnd, 0)), ":");
  const [location, query = ""] = splitAt(afterScheme.slice(credentialsEnd + 1), "?");
  const [hostList, dbname] = splitAt(location, "/");
  // A bare slash in a password makes the rest of it look like the database's name, which is logged.
  if (dbname?.includes("@")) throw new InvalidUrlError(HOW_TO_WRITE);

  const hosts = hostList.split(",").map((item) => {
    const [, host, port = ""] = HOST_AND_PORT.exec(item) ?? [];
    if (host === undefined) throw new InvalidUrlError(`An IPv6 address goes in square brackets. ${HOW_TO_WRITE}`);
    return { host: unbracketed(host), port };
  });
  const host = hosts.map((item) => item.host).join();
  const port = hosts.map((item) => item.port).join();
  const parameters: Parameters = {};
  for (const [name, value] of Object.entries({ user, password, host, port, dbname })) {
    Object.assign(parameters, readParameter(name, decode(value ?? "")));
  }
  return Object.assign(parameters, parametersOfQuery(query, passOver));
}

/** The place of the `@` that ends the user and password, or -1. A password may hold a bare `@` or `?`. */
function endOfCredentials(text: string): number {
  const [authority] = splitAt(text, "/");
  const queryStart = [...authority.matchAll(/\?(\w+)=/g)].find(([, name = ""]) => isParameterName(name))?.index;
  return authority.slice(0, queryStart).lastIndexOf("@");
}

function parametersOfQuery(query: string, passOver: (name: string) => void): Parameters {
  const parameters: Parameters = {};
  let previous = "";
  for (const pair of query.split("&").filter(Boolean)) {
    const [encodedName, encoded] = splitAt(pair, "=");
    const name = decode(encodedName);
    // What looks like a name may be the tail of a password that was not encoded.
    if (!isParameterName(name) && previous.endsWith("password")) {
      throw new InvalidUrlError(`What follows '${previous}' is not a parameter. Write & in a password as %26.`);
    }
    if (!isParameterName(name) && (query.includes("@") || !/^[\w.-]{1,60}$/.test(name))) {
      throw new InvalidUrlError(`It has a parameter that is not known. ${HOW_TO_WRITE}`);
    }
    if (encoded === undefined) throw new InvalidUrlError(`The parameter '${name}' has no value.`);
    const hasSpaces = name === "options" && FORM_ENCODED_OPTIONS.test(encoded);
    if (isForeignName(name)) passOver(name);
    else Object.assign(parameters, readParameter(name, decode(hasSpaces ? encoded.replaceAll("+", " ") : encoded)));
    previous = name;
  }
  return parameters;
}

function decode(text: string): string {
  if (text.includes("%00")) throw new InvalidUrlError("It holds %00, which no value may.");
  // libpq refuses a stray %. Version 1 kept it, and then decoded only escapes of two digits.
  const escaped = /%(?![\da-f]{2})/i.test(text) ? text.replaceAll(/%(?!\d\d)/g, "%25") : text;
  try {
    return decodeURIComponent(escaped);
  } catch {
    throw new InvalidUrlError("What is percent-encoded in it is not UTF-8.");
  }
}

function splitAt(text: string, separator: string): [string, string?] {
  const at = text.indexOf(separator);
  return at < 0 ? [text] : [text.slice(0, at), text.slice(at + 1)];
}
