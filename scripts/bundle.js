/**
 * Joins the compiled modules into a few files. Node spends over a millisecond on each file that it loads.
 * Not with esbuild, which turns every top-level `const` into `var`: V8 then stops inlining them, and a message costs more.
 */

import { build } from "rolldown";

/**
 * V8 looks up an imported or exported name afresh at each use, even in its own file, whereas it folds a local constant
 * into the code. So each file keeps local copies. No export may be reassigned, and no lines move.
 */
const localBindings = {
  name: "local-bindings",
  renderChunk(code, { isEntry }) {
    const parse = (list) => list.split(", ").map((item) => [item.split(" as ")[0], item.split(" as ").at(-1)]);
    const importing = (_line, list, file) => {
      const names = parse(list);
      const imports = names.map(([outer, local]) => `${outer} as ${local}$imported`);
      return `import { ${imports} } from ${file}; const ${names.map(([, local]) => `${local} = ${local}$imported`)};`;
    };
    const exporting = (_line, list) => {
      const names = parse(list);
      const copies = names.map(([local, outer]) => `${outer}$exported = ${local}`);
      return `const ${copies}; export { ${names.map(([, outer]) => `${outer}$exported as ${outer}`)} };`;
    };
    const localised = code.replace(/^import \{ (.+) \} from ("\.\/.+");$/gm, importing);
    return { code: isEntry ? localised : localised.replace(/^export \{ (.+) \};$/m, exporting), map: null };
  },
};

const common = {
  platform: "node",
  external: (id, _importer, isResolved) => !isResolved && /^(?!\.|dist\/)/.test(id),
  logLevel: "warn",
};

await build({
  ...common,
  input: {
    index: "dist/index.js",
    busway: "dist/cli/main.js",
    entrypoint: "dist/cli/entrypoint.js",
    "sqlite-checkpoints": "dist/store/sqlite/worker/checkpoint-thread.js",
    "sqlite-worker": "dist/store/sqlite/worker/main.js",
  },
  output: { dir: "dist/bundle", format: "esm", sourcemap: true, comments: false },
  plugins: [localBindings],
});

// On its own, since sharing code with it would split the server into more files.
await build({
  ...common,
  input: "dist/topology/thread/main.js",
  output: { file: "dist/bundle/topology-worker.js", format: "esm", codeSplitting: false, comments: false },
});
