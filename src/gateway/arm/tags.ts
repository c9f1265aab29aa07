import { excerpt } from "../../model/names.ts";
import type { Members } from "../../topology/arm/members.ts";
import { ArmError } from "./errors.ts";

/** Azure's. */
const TAG_LIMITS = { count: 50, name: 512, value: 256 } as const;

/** The `tags` of a request's body. */
export function readTags(body: Members): Record<string, string> {
  return checkTags(Object.fromEntries(body.texts("tags")));
}

export function checkTags(byName: Record<string, string>): Record<string, string> {
  const refuse = (message: string): never => {
    throw new ArmError("badArgument", "InvalidTag", message);
  };
  const tags = Object.entries(byName);
  if (tags.length > TAG_LIMITS.count) refuse(`A resource may have at most ${TAG_LIMITS.count} tags.`);
  for (const [name, value] of tags) {
    if (name === "" || name.length > TAG_LIMITS.name || /[<>%&\\?/\p{Cc}]/u.test(name)) {
      refuse(
        `The tag name '${excerpt(name)}' must be 1 to ${TAG_LIMITS.name} characters, with none of < > % & \\ ? /.`,
      );
    }
    if (value.length > TAG_LIMITS.value)
      refuse(`The tag '${excerpt(name)}' is longer than ${TAG_LIMITS.value} characters.`);
  }
  if (new Set(tags.map(([name]) => name.toLowerCase())).size < tags.length) refuse("Two tags differ only in case.");
  return byName;
}
