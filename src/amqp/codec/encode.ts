import { Code } from "./codes.ts";
import { widestCode } from "./decode.ts";
import { type AmqpValue, isTagged, type TaggedValue } from "./values.ts";
import { Writer } from "./writer.ts";

export function encode(value: AmqpValue): Buffer {
  const writer = new Writer();
  writeValue(writer, value);
  return writer.written();
}

export function writeValue(writer: Writer, value: AmqpValue): void {
  if (value === null) writer.byte(Code.null);
  else if (typeof value === "boolean") writer.boolean(value);
  else if (typeof value === "string") writer.text(Code.string8, value);
  else if (Buffer.isBuffer(value)) writer.binary(value);
  else if (isTagged(value)) writeTagged(writer, value);
  else if (value.length === 0) writer.byte(Code.list0);
  else {
    writer.byte(Code.list32);
    writePayload(writer, value);
  }
}

function writeTagged(writer: Writer, value: TaggedValue): void {
  if (value.type === "described") {
    writer.byte(Code.described);
    writeValue(writer, value.descriptor);
    writeValue(writer, value.value);
  } else if (value.type === "symbol") {
    writer.text(Code.symbol8, value.value);
  } else if (value.type === "uint") {
    writer.uint(value.value);
  } else if (value.type === "ulong" && value.value < 256n) {
    writer.byte(Code.smallUlong);
    writer.byte(Number(value.value));
  } else {
    writer.byte(widestCode(value.type));
    writePayload(writer, value);
  }
}

/** A value in its widest form and without its code, which is how an array holds it. */
function writePayload(writer: Writer, value: AmqpValue): void {
  if (value === null) return;
  if (typeof value === "boolean") writer.byte(value ? 1 : 0);
  else if (typeof value === "string") writePayload(writer, Buffer.from(value));
  else if (isTagged(value)) writeTaggedPayload(writer, value);
  else if (Buffer.isBuffer(value)) {
    writer.uint32(value.length);
    writer.raw(value);
  } else {
    const start = writer.reserve(8);
    for (const item of value) writeValue(writer, item);
    writer.endCollection(start, value.length);
  }
}

function writeTaggedPayload(writer: Writer, value: TaggedValue): void {
  switch (value.type) {
    case "ubyte":
    case "byte":
      writer.byte(value.value);
      break;
    case "ushort":
    case "short":
      writer.byte(value.value >> 8);
      writer.byte(value.value);
      break;
    case "uint":
    case "int":
    case "char":
      writer.uint32(value.value);
      break;
    case "timestamp":
      writer.int64(value.value);
      break;
    case "long":
    case "ulong":
      writer.uint32(Number(BigInt.asUintN(32, value.value >> 32n)));
      writer.uint32(Number(BigInt.asUintN(32, value.value)));
      break;
    case "float": {
      const offset = writer.reserve(4);
      writer.buffer.writeFloatBE(value.value, offset);
      break;
    }
    case "double": {
      const offset = writer.reserve(8);
      writer.buffer.writeDoubleBE(value.value, offset);
      break;
    }
    case "uuid":
    case "decimal32":
    case "decimal64":
    case "decimal128":
      writer.raw(value.value);
      break;
    case "symbol":
      writePayload(writer, value.value);
      break;
    case "map":
      writePayload(writer, value.entries.flat());
      break;
    case "array": {
      const start = writer.reserve(8);
      if (value.descriptor !== undefined) {
        writer.byte(Code.described);
        writeValue(writer, value.descriptor);
      }
      writer.byte(widestCode(value.elementType));
      for (const item of value.items) writePayload(writer, item);
      writer.endCollection(start, value.items.length);
      break;
    }
    case "described":
      throw new TypeError("The items of an array take their descriptor from the array.");
  }
}
