import { nameKey } from "../model/definitions.ts";
import { RefusalError } from "../model/errors.ts";
import { type CatalogContext, reading, writing } from "./context.ts";
import { CONFLICT } from "./serial.ts";

export interface GroupName {
  /** A GUID in lower case. */
  readonly subscription: string;
  readonly name: string;
}

export interface ResourceGroup extends GroupName {
  readonly location: string;
  readonly tags: Readonly<Record<string, string>>;
  readonly managedBy?: string;
}

const SETTING = "resource-groups";
const MAX_GROUPS = 1000;
const MAX_CHARACTERS = 2 * 1024 * 1024;

export function groupKey({ subscription, name }: GroupName): string {
  return `${subscription}/${nameKey(name)}`;
}

/** Resource Manager's groups. They are one value in the gateway store, and only Resource Manager's calls read it. */
export class ResourceGroups {
  constructor(private readonly context: CatalogContext) {}

  async list(): Promise<readonly ResourceGroup[]> {
    return JSON.parse((await this.read()) ?? "[]");
  }

  /** `change` sees the very group that it replaces, and is called again if another node writes first. Null is none. */
  change<Next extends ResourceGroup | null>(
    name: GroupName,
    change: (current: ResourceGroup | null) => Next,
  ): Promise<Next> {
    const { changes, store, logger } = this.context;
    return changes.run(`$${SETTING}`, async () => {
      const previous = await this.read();
      const groups: readonly ResourceGroup[] = JSON.parse(previous ?? "[]");
      const current = groups.find((group) => groupKey(group) === groupKey(name)) ?? null;
      const next = change(current);
      const all = [...groups.filter((group) => group !== current), ...(next === null ? [] : [next])];
      const value = JSON.stringify(all);
      if (all.length > MAX_GROUPS || value.length > MAX_CHARACTERS) {
        const limit = `${MAX_GROUPS} resource groups, of ${MAX_CHARACTERS} characters in all with their tags`;
        throw new RefusalError("quotaExceeded", `A scale unit may have at most ${limit}.`);
      }
      return (await writing(logger, store.swapSetting(SETTING, value, previous))) === value ? next : CONFLICT;
    });
  }

  private read(): Promise<string | null> {
    return reading(this.context.logger, this.context.store.readSetting(SETTING));
  }
}
