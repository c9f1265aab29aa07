import type { VNode } from "preact";
import type { AuditRecord } from "../../src/model/audit.ts";
import { capitalized, formatMoment } from "../lib/format.ts";
import { Dialog } from "../ui/dialog.tsx";
import { Badge, CopyButton, Facts } from "../ui/text.tsx";
import { detailFacts, FRONT_TITLES, OUTCOME_NOTES, OUTCOME_TONES, titleOf } from "./wording.ts";

export function Outcome({ record: { outcome } }: { readonly record: AuditRecord }): VNode {
  return <Badge tone={OUTCOME_TONES[outcome]}>{capitalized(outcome)}</Badge>;
}

export function RecordDetail({ record }: { readonly record: AuditRecord }): VNode {
  const details = detailFacts(record);
  return (
    <Dialog title={titleOf(record)} shape="drawer">
      <div class="dialog-body">
        <div class="spread">
          <p>
            <Outcome record={record} /> {OUTCOME_NOTES[record.outcome]}
          </p>
          <CopyButton what="record as JSON" text={JSON.stringify(record, null, 2)} />
        </div>
        <Facts
          facts={[
            ["When", formatMoment(record.atMs)],
            ["Who", record.actor ?? "Not signed in"],
            ["From", record.address],
            ["Through", record.front && FRONT_TITLES[record.front]],
            ["Namespace", record.namespace],
            ["Entity", record.target],
            ["Node", record.node],
          ]}
        />
        {details.length > 0 && (
          <section>
            <h3>Details</h3>
            <Facts facts={details} />
          </section>
        )}
      </div>
    </Dialog>
  );
}
