/** Puts a template's resources, which come one by one, in their namespaces and topics. */

import { isDeepStrictEqual } from "node:util";
import type { AuthorizationRule } from "../../model/authorization-rule.ts";
import { DEFAULT_NAMESPACE, type EntityKind, nameKey } from "../../model/definitions.ts";
import { RefusalError } from "../../model/errors.ts";
import { ROOT_KEY_NAME } from "../../model/keys.ts";
import { checkName, excerpt } from "../../model/names.ts";
import type { AnySettings } from "../../model/setting-table.ts";
import type { SettingHolder } from "../../model/setting-types.ts";
import { queueSettings, relaySettings, subscriptionSettings, topicSettings } from "../../model/settings.ts";
import { checkRule } from "../../rules/index.ts";
import { entityNameOf, readEntityProperties, readRights } from "../arm/resource-properties.ts";
import * as arm from "../arm/rule-properties.ts";
import { asWritten } from "../changes.ts";
import { checked, namespaceName } from "../checked.ts";
import {
  type Config,
  ConfigError,
  describeAt,
  type EntityConfig,
  type FilePosition,
  type NamespaceConfig,
  NO_SECRET,
  type Omission,
  type RuleConfig,
  type Warn,
} from "../config.ts";
import type { Value } from "../config-file/document.ts";
import { type Completer, readProperties } from "../config-file/properties.ts";
import { readRuleProperties } from "../config-file/rule-properties.ts";
import type { ExistingEntity, TemplateResource } from "./evaluate.ts";

const KINDS: Readonly<Record<string, SettingHolder>> = {
  queues: "queue",
  topics: "topic",
  hybridconnections: "relay",
  subscriptions: "subscription",
};

/** On Azure a namespace is of one provider, and holds only its kinds. */
const PROVIDER_OF: ReadonlyArray<readonly [EntityKind, string]> = [
  ["queue", "microsoft.servicebus"],
  ["topic", "microsoft.servicebus"],
  ["relay", "microsoft.relay"],
];

const COMPLETERS: Readonly<Record<SettingHolder, Completer<Partial<AnySettings>>>> = {
  queue: queueSettings,
  topic: topicSettings,
  relay: relaySettings,
  subscription: (input) => subscriptionSettings(input),
};

/** A namespace or an entity. Its children are by `nameKey`. */
class Holder {
  /** Null if the template has only its children. */
  settings: Partial<AnySettings> | null = null;
  readonly children = new Map<string, Holder>();
  readonly keys = new Map<string, AuthorizationRule>();
  readonly rules = new Map<string, RuleConfig>();
  /** These two are of a namespace. */
  readonly providers = new Set<string>();
  omission: Omission | undefined;

  constructor(
    readonly kind: SettingHolder | null,
    readonly name: string,
    public place: FilePosition,
  ) {}

  child(kind: SettingHolder | null, name: string, place: FilePosition): Holder {
    if (kind !== null) checkName(kind, name);
    const child = this.children.get(nameKey(name)) ?? new Holder(kind, name, place);
    if (child.kind !== kind) throw new ConfigError(place, `The name '${name}' is already used by a ${child.kind}.`);
    this.children.set(nameKey(name), child);
    return child;
  }

  childrenOf(kind: SettingHolder): Holder[] {
    return [...this.children.values()].filter((child) => child.kind === kind);
  }

  /** An entity below it of which the template has only children. */
  findImplied(): Holder | undefined {
    const children = [...this.children.values()];
    return (
      children.find(({ settings }) => settings === null) ?? children.find((each) => each.findImplied())?.findImplied()
    );
  }

  toEntity(): EntityConfig<AnySettings> {
    const { name, place, settings, keys } = this;
    const keyed = { ...settings, ...(keys.size > 0 && { authorizationRules: [...keys.values()] }) };
    return { name, place, settings: keyed, settingPlaces: new Map(), isImplied: settings === null };
  }
}

export class TopologyBuilder {
  private readonly root = new Holder(null, "", { file: "", line: 0, entity: null });
  private readonly extras: ReadonlyMap<string, Value>;
  private readonly usedExtras = new Set<Value>();

  /** `extras` are the members of `metadata.busway`: `Properties` as in a config file, by paths such as `queues/orders`. */
  constructor(
    extras: readonly Value[],
    private readonly warn: Warn,
  ) {
    this.extras = new Map(extras.map((extra) => [nameKey(extra.label), extra]));
  }

  /** Of two declarations of one resource the later wins, as it does when two modules deploy it. */
  add(resource: TemplateResource, line: FilePosition): void {
    const [provider = "", , ...collections] = resource.type.toLowerCase().split("/");
    const [namespace = "", ...names] = resource.name.split("/");
    const place = { ...line, entity: `${resource.type} '${excerpt(resource.name)}'` };
    const onUnknown = (path: string): void =>
      this.warn(describeAt(line, `The key "${path}" is unknown and is ignored.`));
    const extra = this.extras.get(nameKey(collections.map((each, index) => `${each}/${names[index]}`).join("/")));
    checked(place, () => {
      let holder = this.root.child(null, namespace, line);
      holder.providers.add(provider);
      for (const [index, collection] of collections.entries()) {
        const [kind, name = ""] = [KINDS[collection], names[index]];
        if (kind !== undefined) holder = holder.child(kind, entityNameOf(name), place);
        // A misspelt key in a rule is refused, since to ignore it would let more messages through.
        else if (collection === "rules")
          return this.addRule(holder, { name, place, ...arm.readRuleProperties(resource.properties) }, extra);
        else return addKey(holder, name, readRights(resource.properties, onUnknown));
      }
      if (holder.kind === null) return this.warnOfNamespace(resource, line);
      const complete = COMPLETERS[holder.kind];
      const own = readProperties(this.use(extra), holder.kind, complete).settings;
      const settings = readEntityProperties(holder.kind, resource.properties, onUnknown);
      holder.settings = { ...settings, ...own };
      holder.place = place;
      complete(holder.settings, { lenient: true });
    });
  }

  /** For what may concern any namespace. */
  omit(omission: Omission): void {
    this.root.omission ??= omission;
  }

  /** To be called after all resources are added, since one module may deploy what another calls `existing`. */
  expect({ name, type }: ExistingEntity, place: FilePosition): void {
    if (name === null) {
      this.omit({ place, reason: `an existing ${excerpt(type)} has a name that is not known` });
      return;
    }
    const [first = "", ...names] = name.split("/");
    const namespace = this.root.children.get(nameKey(first));
    const entity = names.reduce((holder, each) => holder?.children.get(nameKey(entityNameOf(each))), namespace);
    if (namespace !== undefined && entity === undefined)
      namespace.omission ??= deployedElsewhere(names.join("/"), place);
  }

  /** The first namespace becomes the default one, so those that hold queues or topics come first. */
  finish(): Config {
    for (const extra of this.extras.values()) {
      if (!this.usedExtras.has(extra))
        extra.warn(`metadata.busway names '${excerpt(extra.label)}', which the template does not deploy.`);
    }
    const rank = (each: Holder): number => Number(each.children.size === each.childrenOf("relay").length);
    const holders = [...this.root.children.values()].sort((a, b) => rank(a) - rank(b));
    return { namespaces: holders.map((holder, index) => this.toNamespace(holder, index === 0)) };
  }

  private use(extra: Value | undefined): Value | undefined {
    if (extra !== undefined) this.usedExtras.add(extra);
    return extra;
  }

  private addRule(holder: Holder, declared: RuleConfig, extra: Value | undefined): void {
    checkName("rule", declared.name);
    const rule = extra === undefined ? declared : { ...declared, ...readRuleProperties(extra) };
    // It only adds types and parameters. Otherwise an edit of the resource would be lost without a word.
    if (!isDeepStrictEqual(arm.writeRuleProperties(rule), arm.writeRuleProperties(declared))) {
      throw new ConfigError(
        rule.place,
        "The rule differs from its entry in metadata.busway. Change both, or remove the entry.",
      );
    }
    this.use(extra);
    checkRule(rule);
    // Resource Manager has only SQL for the filter that takes every message.
    const isTrue = isDeepStrictEqual(rule.filter, asWritten({ kind: "true" }));
    holder.rules.set(nameKey(rule.name), isTrue ? { ...rule, filter: { kind: "true" } } : rule);
  }

  /** Of all that a namespace's own resource says, these would make a difference to a client. */
  private warnOfNamespace({ sku, properties }: TemplateResource, line: FilePosition): void {
    const ignored = [
      /^premium$/i.test(String(sku?.name)) && "the Premium tier",
      properties.disableLocalAuth === true && "disableLocalAuth",
    ];
    for (const each of ignored)
      if (each) this.warn(describeAt(line, `A file does not set ${each} on a namespace, so that is ignored.`));
  }

  private toNamespace(holder: Holder, isFirst: boolean): NamespaceConfig {
    const { place } = holder;
    if (!isFirst && nameKey(holder.name) === DEFAULT_NAMESPACE) {
      throw new ConfigError(place, `Only the template's first namespace can be named '${DEFAULT_NAMESPACE}'.`);
    }
    const implied = holder.findImplied();
    return {
      name: namespaceName(holder.name, isFirst, place, this.warn),
      place,
      omission: this.root.omission ?? holder.omission ?? (implied && deployedElsewhere(implied.name, implied.place)),
      cannotHold: PROVIDER_OF.filter(([, provider]) => !holder.providers.has(provider)).map(([kind]) => kind),
      authorizationRules: [...holder.keys.values()],
      queues: holder.childrenOf("queue").map((queue) => queue.toEntity()),
      relays: holder.childrenOf("relay").map((relay) => relay.toEntity()),
      topics: holder.childrenOf("topic").map((topic) => ({
        ...topic.toEntity(),
        subscriptions: topic
          .childrenOf("subscription")
          .map((each) => ({ ...each.toEntity(), rules: [...each.rules.values()], listsRules: each.rules.size > 0 })),
      })),
    };
  }
}

function deployedElsewhere(name: string, place: FilePosition): Omission {
  return { place, reason: `the template relies on '${excerpt(name)}' and does not deploy it` };
}

function addKey(holder: Holder, keyName: string, rights: AuthorizationRule["rights"]): void {
  checkName("authorization rule", keyName);
  if (holder.kind === null && nameKey(keyName) === nameKey(ROOT_KEY_NAME)) {
    // The portal's exports declare it, and every namespace has it already.
    if (rights.includes("Manage")) return;
    throw new RefusalError("badArgument", `${ROOT_KEY_NAME} keeps the right Manage. Give this key another name.`);
  }
  holder.keys.set(nameKey(keyName), { keyName, rights, primaryKey: NO_SECRET, secondaryKey: NO_SECRET });
}
