import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";

interface Post {
  id: number;
  date: string;
  slug: string;
  link: string;
  title: { raw: string };
  content: { raw: string };
}

export interface Cms {
  host: string;
  port: number;
  posts: Post[];
  close(): void;
}

/**
 * A fake of WordPress's posts API: every POST creates a post, and a search with no match returns
 * `200 []`.
 */
export async function startCms(user: string, password: string): Promise<Cms> {
  const host = "127.0.0.1";
  const posts: Post[] = [];
  const expectedAuthorization = `Basic ${Buffer.from(`${user}:${password}`).toString("base64")}`;

  async function handleRequest(request: IncomingMessage): Promise<[number, unknown]> {
    const { pathname, searchParams } = new URL(request.url ?? "", `http://${host}`);
    if (pathname !== "/wp-json/wp/v2/posts") return [404, { code: "rest_no_route" }];
    if (request.headers.authorization !== expectedAuthorization)
      return [401, { code: "incorrect_password" }];
    if (request.method === "GET") {
      const [search, after] = [searchParams.get("search") ?? "", searchParams.get("after") ?? ""];
      return [200, posts.filter((post) => post.content.raw.includes(search) && post.date > after)];
    }
    const { title = "", content = "", slug = "" } = Object(await json(request));
    if (!title && !content) return [400, { code: "empty_content" }];
    const id = posts.length + 1;
    const link = `http://${request.headers.host}/?p=${id}`;
    const date = new Date().toISOString();
    posts.push({ id, date, slug, link, title: { raw: title }, content: { raw: content } });
    return [201, posts.at(-1)];
  }

  const server = createServer(async (request, response) => {
    const [status, body] = await handleRequest(request).catch(
      () => [400, { code: "rest_invalid_json" }] as const,
    );
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
  }).listen(0, host);
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  return { host, port, posts, close: () => server.close().closeAllConnections() };
}
