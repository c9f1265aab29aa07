/** What was seen: each SDK's outcome in each scenario, and the checks beside them. */
export class Results {
  passed = 0;
  failed = 0;
  #outcomes = new Map();

  constructor(scenarios) {
    this.scenarios = scenarios;
  }

  /** A null fault is a pass. */
  record(sdk, id, fault) {
    const scenario = this.scenarios.find((each) => each.id === id);
    const what = `${sdk.name}: ${id}`;
    if (scenario.noApi?.[sdk.language]) return this.count(what, "It ran, yet it is marked as having no API.");
    this.#outcomes.set(what, fault === null ? "yes" : "FAILED");
    return this.count(what, fault);
  }

  /** Fails every scenario that the SDK has neither run nor is excused from. */
  close(sdk) {
    const missing = this.scenarios.filter((scenario) => this.outcome(sdk, scenario) === undefined);
    for (const { id } of missing) this.record(sdk, id, "It did not run, and is not marked as having no API.");
  }

  outcome(sdk, scenario) {
    return scenario.noApi?.[sdk.language] ? "no API" : this.#outcomes.get(`${sdk.name}: ${scenario.id}`);
  }

  async check(what, work) {
    try {
      await work();
      this.count(what, null);
    } catch (error) {
      this.count(what, error.message);
    }
  }

  count(what, fault) {
    this[fault === null ? "passed" : "failed"]++;
    console.log(fault === null ? `ok   ${what}` : `FAIL ${what}\n${fault.replace(/^/gm, "       ")}`);
  }
}
