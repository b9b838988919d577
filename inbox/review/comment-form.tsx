import type { ReactNode, RefObject } from "react";
import { countersign } from "../api.ts";
import { RequestError } from "../components/feedback.tsx";
import { isTouchInput } from "../components/pointer.ts";
import { useReviewMutation } from "./review-mutation.ts";
import { useUnsentInput } from "./unsent-input.ts";

interface CommentFormProps {
  id: string;
  textareaRef: RefObject<HTMLTextAreaElement | null>;
}

export function CommentForm({ id, textareaRef }: CommentFormProps): ReactNode {
  const [text = "", setText] = useUnsentInput<string>(id, "comment");
  const comment = useReviewMutation(
    id,
    (text: string, requestId) => countersign.comment(id, { id: requestId, text }),
    () => setText(),
  );
  const canSend = text.trim() !== "" && !comment.isPending;
  const sendComment = (): void => {
    // The button is about to be disabled, which would drop the focus.
    if (!isTouchInput()) textareaRef.current?.focus({ preventScroll: true });
    comment.mutate(text);
  };
  return (
    <div className="card-foot stack compact">
      <div className="comment">
        <textarea
          ref={textareaRef}
          aria-label="Comment"
          aria-keyshortcuts="r"
          placeholder="Comment, or reply to a question"
          value={text}
          readOnly={comment.isPending}
          onChange={({ target }) => setText(target.value)}
          onKeyDown={({ key, ctrlKey, metaKey }) => {
            if (key === "Enter" && (ctrlKey || metaKey) && canSend) sendComment();
          }}
        />
        <button type="button" disabled={!canSend} onClick={sendComment}>
          Comment
        </button>
      </div>
      <RequestError error={comment.error} />
    </div>
  );
}
