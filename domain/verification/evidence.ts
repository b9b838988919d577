import { hashJson } from "../digest.ts";
import { type Entry, hasResultContent } from "../review/events.ts";
import { assemblePacket, Draft, type Packet, type PacketOutline } from "../review/packet.ts";
import type { Json } from "../values.ts";
import { listOwnedDigests, type ReviewRecord } from "./record-format.ts";
import { assertRecord, validateShape } from "./verification-error.ts";

type Dependency = PacketOutline["contexts"][number];

/** A record's content. Absent content must have been erased by an event in the record. */
export class Evidence {
  readonly record: ReviewRecord;
  /** Whether any content that an event references has been erased. */
  hasErasures = false;
  readonly #isReviewErased: boolean;
  readonly #checkedDigests = new Set<string>();

  constructor(record: ReviewRecord) {
    this.record = record;
    this.#isReviewErased = record.events.some(({ event }) => event.type === "erased");
  }

  readonly getContent = (digest: string | undefined): Json | undefined =>
    digest === undefined ? undefined : this.record.contents[digest]?.value;

  getDraft(digest: string): Draft | undefined {
    const value = this.getContent(digest);
    return value === undefined ? undefined : validateShape(Draft, value, "draft");
  }

  /** Returns null if any of the packet's content has been erased. */
  getPacket(proposer: string, outline: PacketOutline): Packet | null {
    const facts = outline.contexts.map((dependency) => this.#getFacts(dependency));
    if (facts.includes(undefined)) return null;
    const { ledger, review } = this.record;
    const isFactsDigest = (digest: string): boolean =>
      outline.contexts.some((context) => context.facts === digest);
    const packet = assemblePacket({ ledger, review, proposer }, outline, (digest) =>
      isFactsDigest(digest) ? null : this.getContent(digest),
    );
    return (
      packet && {
        ...packet,
        contexts: packet.contexts.map((context, index) => ({
          ...context,
          facts: facts[index] as Json,
        })),
      }
    );
  }

  checkEntryContents(entry: Entry): void {
    for (const digest of listOwnedDigests(entry)) {
      if (this.record.contents[digest]) this.#checkDigest(digest);
      else if (!(this.record.resultsWithheld && hasResultContent(entry.event)))
        this.#checkErased(digest, this.#isReviewErased);
    }
    if (entry.event.type !== "round-opened") return;
    for (const dependency of entry.event.outline.contexts) {
      if (this.#getFacts(dependency) === undefined)
        this.#checkErased(
          dependency.facts,
          this.#isReviewErased || this.#isContextErased(dependency),
        );
      // An excerpt has no digest of its own: the packet's digest covers it.
      else if (!dependency.fields) this.#checkDigest(dependency.facts);
    }
  }

  checkAllContentsReferenced(): void {
    const unreferencedDigest = Object.keys(this.record.contents).find(
      (digest) => !this.#checkedDigests.has(digest),
    );
    assertRecord(
      !unreferencedDigest,
      `Content ${unreferencedDigest} is not referenced by any event.`,
    );
  }

  #checkDigest(digest: string): void {
    assertRecord(
      this.#checkedDigests.has(digest) || hashJson(this.record.contents[digest]) === digest,
      `Content ${digest} was altered: it does not hash to that digest.`,
    );
    this.#checkedDigests.add(digest);
  }

  #checkErased(digest: string, isErased: boolean): void {
    assertRecord(isErased, `Content ${digest} is missing, and no event erased it.`);
    this.hasErasures = true;
  }

  #getFacts({ facts, fields }: Dependency): Json | undefined {
    if (!fields) return this.getContent(facts);
    const excerpt = this.record.excerpts[facts];
    return (
      excerpt &&
      Object.fromEntries(Object.entries(excerpt).filter(([field]) => fields.includes(field)))
    );
  }

  #isContextErased({ key, revision }: Dependency): boolean {
    return this.record.erasures.some(
      ({ chain, event }) =>
        chain === `context/${key}` && event.type === "context-erased" && revision < event.before,
    );
  }
}
