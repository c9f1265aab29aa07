/** A namespace's entities as Bicep that Azure can deploy, and that gives the same entities when it is imported. */

import { isDeepStrictEqual } from "node:util";
import type { AuthorizationRule } from "../../model/authorization-rule.ts";
import { DEFAULT_RULE_NAME, FORWARDING_SETTINGS, nameKey } from "../../model/definitions.ts";
import { normalizePath } from "../../model/paths.ts";
import { type AnySettings, rowsOf } from "../../model/setting-table.ts";
import type { SettingHolder } from "../../model/setting-types.ts";
import { isInSchema, resourceNameOf, writeEntityProperties } from "../arm/resource-properties.ts";
import * as arm from "../arm/rule-properties.ts";
import type { EntityConfig, NamespaceConfig, RuleConfig, Warn } from "../config.ts";
import { writeValue } from "../config-file/properties.ts";
import { readConfig } from "../config-file/read.ts";
import { writeRuleProperties } from "../config-file/rule-properties.ts";
import { bicepOf, Code } from "./syntax.ts";

type Rule = Omit<RuleConfig, "place">;
type Entity = EntityConfig<AnySettings>;

const CATCH_ALL: Rule = { name: DEFAULT_RULE_NAME, filter: { kind: "true" }, action: null };
const API_VERSION = "2024-01-01";
const AZURE_MOST_RESOURCES = 800;
const STANDARD_MESSAGE_KB = 256;
const COLLECTIONS = { queue: "queues", topic: "topics", relay: "hybridConnections", subscription: "subscriptions" };

interface Declaration {
  readonly symbol: string;
  readonly type: string;
  /** Its key in `metadata busway`. */
  readonly path: string;
  readonly body: object;
  readonly dependsOn: Declaration[];
}

/** Takes what `writeConfig` wrote, which every release's server can give, and which leaves the defaults out. */
export function writeBicep(configFile: string, warn: Warn): string {
  const { namespaces } = readConfig("The export", configFile, warn);
  return namespaces.map((namespace) => new BicepWriter(namespace, warn).write()).join("");
}

class BicepWriter {
  private readonly declarations: Declaration[] = [];
  private readonly symbols = new Set<string>();
  private readonly extras = new Map<string, unknown>();
  private readonly targets = new Map<string, Declaration>();
  private readonly forwarders = new Map<Declaration, Entity>();
  private hasKeys = false;

  constructor(
    private readonly namespace: NamespaceConfig,
    private readonly warn: Warn,
  ) {}

  write(): string {
    const { name, queues, topics, relays } = this.namespace;
    const isPremium = [...queues, ...topics].some(
      ({ settings }) => (settings.maxMessageSizeInKilobytes ?? 0) > STANDARD_MESSAGE_KB,
    );
    const bus = this.addNamespace(
      "serviceBus",
      "Microsoft.ServiceBus",
      "namespaceName",
      isPremium ? "Premium" : "Standard",
    );
    for (const queue of queues) this.targets.set(nameKey(queue.name), this.addEntity(bus, "queue", queue));
    for (const topic of topics) {
      const declared = this.addEntity(bus, "topic", topic);
      this.targets.set(nameKey(topic.name), declared);
      for (const subscription of topic.subscriptions) {
        const parent = this.addEntity(declared, "subscription", subscription);
        // A template that names no rules leaves them as they are, so it would miss a $Default that was narrowed.
        for (const rule of subscription.rules.length > 0 ? subscription.rules : [CATCH_ALL]) this.addRule(parent, rule);
      }
    }
    const parameters = [
      `param namespaceName string = ${bicepOf(name)}`,
      "param location string = resourceGroup().location",
    ];
    if (relays.length > 0) {
      parameters.push(
        "@description('On Azure it must differ from namespaceName.')\nparam relayNamespaceName string = namespaceName",
      );
      const relayNamespace = this.addNamespace("relays", "Microsoft.Relay", "relayNamespaceName", "Standard");
      for (const relay of relays) this.addEntity(relayNamespace, "relay", relay);
    }
    this.orderForwarding();
    return `${[...this.extrasBlock(), parameters.join("\n"), ...this.resourceBlocks()].join("\n\n")}\n`;
  }

  private extrasBlock(): string[] {
    if (this.hasKeys) this.warn("Bicep holds the names and rights of keys, and none of their secrets.");
    if (this.extras.size === 0) return [];
    this.warn("Some settings have no place in Azure's schema. They are under `metadata busway`, which Azure ignores.");
    const note = "// What Resource Manager cannot express. Busway reads this, and Azure ignores it.";
    return [`${note}\nmetadata busway = ${bicepOf(Object.fromEntries(this.extras))}`];
  }

  private resourceBlocks(): string[] {
    const blocks = this.declarations.map(({ symbol, type, body, dependsOn }) => {
      const awaited = dependsOn.length === 0 ? undefined : dependsOn.map((each) => new Code(each.symbol));
      return `resource ${symbol} '${type}@${API_VERSION}' = ${bicepOf({ ...body, dependsOn: awaited })}`;
    });
    if (blocks.length <= AZURE_MOST_RESOURCES) return blocks;
    this.warn(
      `The file has ${blocks.length} resources. Azure deploys ${AZURE_MOST_RESOURCES} at most from one template.`,
    );
    return blocks.with(0, `#disable-next-line max-resources\n${blocks[0]}`);
  }

  private addNamespace(symbol: string, provider: string, parameter: string, sku: string): Declaration {
    const body = { name: new Code(parameter), location: new Code("location"), sku: { name: sku } };
    const declaration = { symbol, type: `${provider}/namespaces`, path: "", body, dependsOn: [] };
    this.declarations.push(declaration);
    return declaration;
  }

  private add(parent: Declaration, kind: string, collection: string, name: string, properties: object): Declaration {
    const path = `${parent.path && `${parent.path}/`}${collection}/${resourceNameOf(name)}`;
    // An underscore keeps it apart from the parameters, the namespaces and Bicep's own words.
    const stem = `${parent.path === "" ? kind : parent.symbol}_${name.replace(/\W+/g, "_")}`.slice(0, 200);
    const symbol = this.symbols.has(stem.toLowerCase()) ? `${kind}${this.declarations.length}` : stem;
    this.symbols.add(symbol.toLowerCase());
    const body = {
      parent: new Code(parent.symbol),
      name: resourceNameOf(name),
      properties: Object.keys(properties).length === 0 ? undefined : properties,
    };
    const declaration = { symbol, type: `${parent.type}/${collection}`, path, body, dependsOn: [] };
    this.declarations.push(declaration);
    return declaration;
  }

  private addEntity(parent: Declaration, kind: SettingHolder, entity: Entity): Declaration {
    const { name, settings } = entity;
    // Azure documents no default for this, and the wrong one would let anyone send.
    const stated = kind === "relay" ? { requiresClientAuthorization: true, ...settings } : settings;
    const declaration = this.add(parent, kind, COLLECTIONS[kind], name, writeEntityProperties(kind, stated));
    const extras = rowsOf(kind).filter((row) => !isInSchema(kind, row) && row.type !== "keys" && row.key in settings);
    if (extras.length > 0) {
      this.extras.set(
        declaration.path,
        Object.fromEntries(extras.map((row) => [row.name, writeValue(row, settings[row.key])])),
      );
    }
    this.forwarders.set(declaration, entity);
    for (const key of settings.authorizationRules ?? []) this.addKey(declaration, key);
    return declaration;
  }

  private addKey(parent: Declaration, { keyName, rights }: AuthorizationRule): void {
    this.hasKeys = true;
    if (rights.includes("View")) {
      this.warn(`The key '${keyName}' of ${parent.path} is left out, because Azure has no right View.`);
    } else this.add(parent, "key", "authorizationRules", keyName, { rights });
  }

  private addRule(parent: Declaration, rule: Rule): void {
    const properties = arm.writeRuleProperties(rule);
    const { path } = this.add(parent, "rule", "rules", rule.name, {
      ...properties,
      ...(!rule.action && { action: undefined }),
    });
    const exact = writeRuleProperties(rule);
    if (!isDeepStrictEqual(writeRuleProperties(arm.readRuleProperties(properties)), exact))
      this.extras.set(path, exact);
  }

  /** Azure refuses to forward to what does not exist yet. Bicep refuses a circle, so its last step is left out. */
  private orderForwarding(): void {
    const leadsTo = (start: Declaration, goal: Declaration): boolean => {
      const reached = new Set([start]);
      for (const each of reached) for (const next of each.dependsOn) reached.add(next);
      return reached.has(goal);
    };
    for (const [declaration, { settings }] of this.forwarders) {
      const targets = FORWARDING_SETTINGS.map((key) => this.targets.get(nameKey(normalizePath(settings[key] ?? ""))));
      for (const target of new Set(targets)) {
        if (target !== undefined && !leadsTo(target, declaration)) declaration.dependsOn.push(target);
      }
    }
  }
}
