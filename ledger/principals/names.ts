import { listNameSubjects, resolvePrincipalId } from "../../domain/policy/identity.ts";
import { listPrincipalIds, type Names } from "../../domain/presentation/people.ts";
import type { Principal } from "../../domain/principal.ts";
import { LoadedMap } from "../../domain/review/inputs.ts";
import { readHeads } from "../database/heads.ts";
import type { Ledger } from "../ledger.ts";

/** The ID of the principal whose ID, alias or email address is `name`, or else `name` itself. */
export async function readPrincipalId({ db }: Ledger, name: string): Promise<string> {
  const subjects = listNameSubjects(name);
  const found = await readHeads(db, subjects);
  const heads = new LoadedMap(subjects.map((subject) => [subject, found.get(subject)]));
  return resolvePrincipalId({ heads }, name);
}

/** Adds to each view the names of the principals that it mentions, with one statement for all. */
export async function attachNames<View extends object>(
  { db }: Ledger,
  views: View[],
): Promise<(View & { names: Names })[]> {
  const idsByView = views.map(listPrincipalIds);
  const subjects = [...new Set(idsByView.flat())].map((id) => `principal/${id}`);
  const rows =
    subjects.length > 0
      ? await db.selectFrom("heads").select("value").where("subject", "in", subjects).execute()
      : [];
  const principals = rows.map(({ value }) => JSON.parse(value) as Principal);
  const namesById = new Map(principals.map(({ id, name }) => [id, name]));
  return views.map((view, index) => {
    const entries = (idsByView[index] ?? []).map((id) => [id, namesById.get(id)]);
    return { ...view, names: Object.fromEntries(entries.filter(([, name]) => name)) };
  });
}
