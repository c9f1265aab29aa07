/** A lock's holder is stored as one text. It ends with the id of its AMQP connection, if it has one. */

const CONNECTION_SUFFIX = / #([0-9a-f]{16})$/;

export function holderOn(connectionId: string, name: string): string {
  return `${name} #${connectionId}`;
}

export function readHolder(stored: string): { readonly holder: string; readonly connectionId: string | null } {
  return { holder: stored.replace(CONNECTION_SUFFIX, ""), connectionId: CONNECTION_SUFFIX.exec(stored)?.[1] ?? null };
}
