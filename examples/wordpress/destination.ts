import type { LookupResult, OpenModule, SendResult } from "countersign/destination";

interface Post {
  id: number;
  link: string;
  content: { raw: string };
}

const dayMs = 86_400_000;
const refusalCodes = [
  "rest_cannot_create",
  "rest_cannot_publish",
  "rest_invalid_json",
  "empty_content",
];

/** WordPress takes no idempotency key, so each post carries its operation ID in a comment. */
function formatMarker(operationId: string): string {
  return `<!-- countersign:${operationId} -->`;
}

/** Publishes `{ title, content }` as a post whose slug is the target. */
const openDestination: OpenModule = ({ options, secrets }) => {
  const postsUrl = `${options.url}/wp-json/wp/v2/posts`;
  const credentials = Buffer.from(`${options.user}:${secrets.password}`).toString("base64");
  const headers = { authorization: `Basic ${credentials}`, "content-type": "application/json" };

  return {
    async send({ operationId, action }, signal): Promise<SendResult> {
      const { title, content } = Object(action.payload);
      if (typeof title !== "string" || typeof content !== "string") {
        return { result: "refused", evidence: "The payload needs a title and content." };
      }
      const body = JSON.stringify({
        title,
        content: `${content}\n${formatMarker(operationId)}`,
        slug: action.target,
        status: "publish",
      });
      let response: Response;
      try {
        response = await fetch(postsUrl, {
          method: "POST",
          headers,
          body,
          signal,
          redirect: "manual",
        });
      } catch (error) {
        // Only a connection failure proves that nothing was sent. A thrown error counts as unknown.
        const { code } = Object((error as Error).cause);
        if (code === "ECONNREFUSED" || code === "ENOTFOUND")
          return { result: "unsent", evidence: code };
        throw error;
      }
      if (response.status === 201) {
        const { id, link }: Post = await response.json();
        return { result: "applied", evidence: { id, link } };
      }
      // WordPress returns these before it writes the post. Other errors can occur afterward.
      const { code = null } = await response.json().catch(() => ({}));
      const isRefused = response.status === 401 || refusalCodes.includes(code);
      return {
        result: isRefused ? "refused" : "unknown",
        evidence: { status: response.status, code },
      };
    },

    async lookup({ operationId, claimedAt }, signal): Promise<LookupResult> {
      const query = new URLSearchParams({
        search: operationId,
        // A day early, because posts are dated by the site's own clock and time zone.
        after: new Date(Date.parse(claimedAt) - dayMs).toISOString(),
        context: "edit",
      });
      const response = await fetch(`${postsUrl}?${query}`, { headers, signal, redirect: "manual" });
      if (response.status !== 200)
        return { result: "unknown", evidence: { status: response.status } };
      // An absent post is `200 []`, and a search also finds posts that merely mention the ID.
      const searchResults: Post[] = await response.json();
      const post = searchResults.find(({ content }) =>
        content.raw.endsWith(formatMarker(operationId)),
      );
      return post
        ? { result: "applied", evidence: { id: post.id, link: post.link } }
        : { result: "absent" };
    },
  };
};

export default openDestination;
