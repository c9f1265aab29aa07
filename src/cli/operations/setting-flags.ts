import { type Command, InvalidArgumentError, Option } from "commander";
import type { Settings } from "../../api/types.ts";
import { NUMBER, oneOf } from "../../model/readers.ts";
import { rowsOf, type SettingRow } from "../../model/setting-table.ts";
import { parserOf, wholeNumber } from "../flags.ts";
import { duration, trueOrFalse } from "./parsers.ts";

export type MessagingKind = "queue" | "topic" | "subscription";

/** Commander would take a null from a parser for empty text, so turning it off is spelt false until then. */
function backoff(text: string): Settings["retryBackoff"] | false {
  if (text === "off") return false;
  const [initial = "", longest = "", multiplier = "2", ...extra] = text.split(",");
  const factor = NUMBER.read(multiplier);
  if (longest === "" || extra.length > 0 || factor === null) {
    throw new InvalidArgumentError("It must be FIRST,LONGEST[,MULTIPLIER], such as 5s,10m, or off.");
  }
  return { initialDelayMs: duration(initial), maxDelayMs: duration(longest), multiplier: factor };
}

function retention(text: string): number | false {
  return text === "default" ? false : text === "off" ? 0 : duration(text);
}

function parserFor(row: SettingRow): (text: string) => unknown {
  switch (row.type) {
    case "boolean":
      return trueOrFalse;
    case "count":
      return wholeNumber(row.least, row.most);
    case "duration":
      return duration;
    case "choice":
      return parserOf(oneOf(Object.keys(row.choices)));
    case "retention":
      return retention;
    case "backoff":
      return backoff;
    default:
      return String;
  }
}

/** Gives a function that reads the settings that were given. A flag that takes no value is a switch. */
export function addSettingFlags(command: Command, kind: MessagingKind, isNew: boolean): () => Settings {
  const options = rowsOf(kind).flatMap((row) => {
    if (row.flag === undefined || (row.isFixedAtCreation && !isNew)) return [];
    const option = new Option(row.flag.usage, row.flag.help);
    command.addOption(option.required ? option.argParser(parserFor(row)) : option);
    return [{ row, name: option.attributeName() }];
  });
  return () => {
    const given = options.map(({ row, name }) => {
      const value: unknown = command.getOptionValue(name);
      return [row.key, row.type !== "boolean" && value === false ? null : value];
    });
    return Object.fromEntries(given.filter(([, value]) => value !== undefined));
  };
}
