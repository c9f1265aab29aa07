import { LIMITS } from "../model/limits.ts";
import { EvaluationFailure } from "./errors.ts";

export type TextMatcher = (text: string) => boolean;

/** A pattern can come from the message, so it gets the bound that a literal has. */
const MAX_PATTERN_LENGTH = LIMITS.sqlExpressionLength;

/**
 * The pieces between `%` signs have fixed lengths, so taking the earliest place for each never loses a match and no
 * choice is revisited. The expressions have no quantifiers: at worst the cost is text length times piece length.
 */
export function compileLike(pattern: string, escapeWith: string | null): TextMatcher {
  const pieces = splitPattern(pattern, escapeWith);
  const last = pieces.length - 1;
  const searches = pieces.flatMap((piece, index) => {
    if (piece === "" && last > 0) return [];
    return new RegExp(index === last ? `${piece}$` : piece, index === 0 ? "suy" : "sug");
  });
  return (text) => {
    let offset = 0;
    for (const search of searches) {
      search.lastIndex = offset;
      if (!search.test(text)) return false;
      offset = search.lastIndex;
    }
    return true;
  };
}

/** The source of a regular expression for each piece. */
function splitPattern(pattern: string, escapeWith: string | null): string[] {
  if (pattern.length > MAX_PATTERN_LENGTH) {
    throw new EvaluationFailure(`The LIKE pattern is longer than ${MAX_PATTERN_LENGTH} characters.`);
  }
  if (escapeWith !== null && !/^.$/su.test(escapeWith))
    throw new EvaluationFailure("ESCAPE takes exactly one character.");
  const pieces: string[] = [];
  let piece = "";
  let escaped = false;
  for (const character of pattern) {
    if (escaped) {
      piece += literal(character);
      escaped = false;
    } else if (character === escapeWith) {
      escaped = true;
    } else if (character === "%") {
      pieces.push(piece);
      piece = "";
    } else {
      piece += character === "_" ? "." : literal(character);
    }
  }
  if (escaped) throw new EvaluationFailure("The LIKE pattern ends with its escape character.");
  return [...pieces, piece];
}

function literal(character: string): string {
  return character.replace(/[\\^$.*+?()[\]{}|]/, "\\$&");
}
