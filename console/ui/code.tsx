import type { ComponentChildren, VNode } from "preact";

/** Quoted text with the colon that makes it a name, and numbers and constants. */
const TOKEN = /("(?:[^"\\\n]|\\.)*":?|-?\b\d[\d.eE+-]*|\b(?:true|false|null)\b)/;

function colour(text: string): ComponentChildren {
  return text.split(TOKEN).map((part, index) => {
    if (index % 2 === 0) return part;
    const quotedKind = part.endsWith(":") ? "name" : "text";
    return (
      <span key={part} data-token={part.startsWith('"') ? quotedKind : "constant"}>
        {part}
      </span>
    );
  });
}

export function Code({ text, isColoured }: { readonly text: string; readonly isColoured: boolean }): VNode {
  return <pre class="code">{isColoured ? colour(text) : text}</pre>;
}
