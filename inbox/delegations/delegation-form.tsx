import { useMutation } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { generateId } from "../../client/countersign.ts";
import type { Review } from "../../client/index.ts";
import { countersign } from "../api.ts";
import { Notice, RequestError } from "../components/feedback.tsx";
import { useWording } from "../components/person.tsx";

interface DelegationFormProps {
  review?: Review;
  /** Those for whom the viewer may delegate. */
  delegatorIds: string[];
  onChange: () => Promise<void>;
  close: () => void;
}

const defaultPeriodMs = 7 * 86_400_000;

/** The value of a `datetime-local` input, which is in the browser's time zone. */
function toInputValue(timeMs: number): string {
  return new Date(timeMs - new Date(timeMs).getTimezoneOffset() * 60_000)
    .toISOString()
    .slice(0, 16);
}

export function DelegationForm(props: DelegationFormProps): ReactNode {
  const { review, delegatorIds, onChange, close } = props;
  const { formatPerson } = useWording(review?.names);
  // It changes only after a success, so that submitting again after a lost response is a retry.
  const [id, setId] = useState(generateId);
  const [defaultUntil] = useState(() => toInputValue(Date.now() + defaultPeriodMs));
  const mutation = useMutation({
    mutationFn: (form: HTMLFormElement) => {
      const fields = Object.fromEntries(new FormData(form)) as Record<string, string | undefined>;
      return countersign.putDelegation(id, {
        delegator: fields.delegator as string,
        delegate: fields.delegate?.trim() ?? "",
        from: fields.from ? new Date(fields.from).toISOString() : undefined,
        until: new Date(fields.until ?? "").toISOString(),
        review: review?.id,
      });
    },
    onSuccess: (_, form) => {
      form.reset();
      setId(generateId());
      return onChange();
    },
  });
  const result = mutation.data;
  return (
    <form
      className="stack"
      onSubmit={(event) => {
        event.preventDefault();
        mutation.mutate(event.currentTarget);
      }}
    >
      <p>
        {review
          ? `Someone who holds ${review.packet?.policy.delegateRoles?.join(" or ")} can decide this review instead.`
          : "While you are away, someone else can decide for you, where the policy allows it."}{" "}
        The record names both people, and they count as one.
      </p>
      <label className="stack compact">
        For whom
        <select name="delegator">
          {delegatorIds.map((delegatorId) => (
            <option key={delegatorId} value={delegatorId}>
              {formatPerson(delegatorId)}
            </option>
          ))}
        </select>
      </label>
      <label className="stack compact">
        Who decides (ID or email address)
        <input name="delegate" required autoComplete="off" />
      </label>
      {!review && (
        <label className="stack compact">
          From (leave empty to start now)
          <input name="from" type="datetime-local" />
        </label>
      )}
      <label className="stack compact">
        Until
        <input name="until" type="datetime-local" required defaultValue={defaultUntil} />
      </label>
      <div className="toolbar dialog-buttons">
        <button type="submit" className="primary" disabled={mutation.isPending}>
          Delegate
        </button>
        <button type="button" onClick={close}>
          Close
        </button>
      </div>
      <RequestError error={mutation.error} />
      {result && (
        <Notice
          role="status"
          tone={result.warnings.length > 0 ? "warning" : "success"}
          icon="check"
        >
          Delegated to {formatPerson(result.delegate)}. {result.warnings.join(" ")}
        </Notice>
      )}
    </form>
  );
}
