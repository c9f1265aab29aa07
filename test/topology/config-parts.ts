import { randomBytes } from "node:crypto";

export const fileOf = (namespace: object) =>
  Buffer.from(JSON.stringify({ UserConfig: { Namespaces: [{ Name: "any", ...namespace }] } }, null, 1));
export const keyOf = (KeyName: string, Rights = ["Send"]) => ({
  KeyName,
  PrimaryKey: randomBytes(32).toString("base64"),
  Rights,
});
export const ruleOf = (Name: string, SqlExpression = "n = 1") => ({
  Name,
  Properties: { SqlFilter: { SqlExpression } },
});
