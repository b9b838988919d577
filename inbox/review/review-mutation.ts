import { type UseMutationResult, useMutation } from "@tanstack/react-query";
import { useRef } from "react";
import { generateId } from "../../client/countersign.ts";
import { CountersignError, type Review } from "../../client/index.ts";
import { refreshReviews } from "../api.ts";

/**
 * A mutation that stays pending until the review has been refetched. After a request without a
 * definite response, the same `input` gets the same `requestId`, so a second click is a retry.
 */
export function useReviewMutation<Input = void>(
  reviewId: string,
  sendCommand: (input: Input, requestId: string) => Promise<Review>,
  onSuccess?: (review: Review) => void,
): UseMutationResult<Review, Error, Input> {
  const unansweredRequest = useRef<{ inputJson?: string; id: string }>(undefined);
  return useMutation({
    mutationFn: (input) => {
      const inputJson = JSON.stringify(input);
      if (!unansweredRequest.current || unansweredRequest.current.inputJson !== inputJson)
        unansweredRequest.current = { inputJson, id: generateId() };
      return sendCommand(input, unansweredRequest.current.id);
    },
    onSuccess,
    onSettled: (_, error) => {
      if (!(error instanceof CountersignError && error.isTransient))
        unansweredRequest.current = undefined;
      return refreshReviews([reviewId]);
    },
  });
}
