import { render } from "preact";
import { App } from "./app/app.tsx";
import { listenForShortcuts } from "./app/shortcuts.tsx";
import { restoreTheme } from "./app/theme.tsx";

restoreTheme();
listenForShortcuts();
render(<App />, document.getElementById("app") as HTMLElement);
