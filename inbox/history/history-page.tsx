import type { ReactNode } from "react";
import { EmptyState } from "../components/feedback.tsx";
import { Icon } from "../components/icon.tsx";
import { formatAbsoluteTime } from "../components/time.tsx";
import { InlineText } from "../content/text.tsx";
import { DateInput, useDebouncedParameter } from "../lists/filter-bar.tsx";
import { isDate, removeParameter, resolveLocalDate } from "../lists/url-filter.ts";
import { mayReadHistory, useIdentity } from "../shell/identity.ts";
import { Link, useDocumentTitle, useUrl } from "../shell/router.tsx";
import { ConfigurationHistory } from "./configuration-history.tsx";
import { GrantHistory, RoleHistory } from "./principal-history.tsx";

const sections = [
  {
    path: "/history/roles",
    title: "Roles",
    description: "Who could approve in each role, and who gave and removed it.",
    filter: { name: "role", label: "Role" },
    Content: RoleHistory,
  },
  {
    path: "/history/grants",
    title: "Access",
    description: "What each person or program was allowed to do, and who changed that.",
    filter: { name: "principal", label: "Person or program ID" },
    Content: GrantHistory,
  },
  {
    path: "/history/configuration",
    title: "Configuration",
    description: "The rules in force, newest first. Anything that could be a secret is hidden.",
    Content: ConfigurationHistory,
  },
];

const periodLabels: Record<string, string> = { at: "At", since: "From", until: "To" };

export function isHistoryPath(pathname: string): boolean {
  return sections.some(({ path }) => path === pathname);
}

export function HistoryPage(): ReactNode {
  const { pathname, searchParams } = useUrl();
  const { principal } = useIdentity();
  const { title, description, filter, Content } = sections.find(
    ({ path }) => path === pathname,
  ) as (typeof sections)[number];
  useDocumentTitle(`History: ${title}`);
  if (!mayReadHistory(principal))
    return (
      <EmptyState icon="stop" title="The history is for auditors">
        <p>Ask your administrator if you need it.</p>
      </EmptyState>
    );
  const parameters = Object.fromEntries([...searchParams].filter(([, value]) => value));
  const period = Object.entries(parameters).filter(([name]) => Object.hasOwn(periodLabels, name));
  const date = isDate(parameters.at ?? "") ? parameters.at : undefined;
  return (
    <div className="list-page history stack">
      <header>
        <h1>History</h1>
        <p className="muted">{description}</p>
      </header>
      <nav aria-label="History">
        {sections.map((section) => (
          <Link
            key={section.path}
            href={`${section.path}?${new URLSearchParams(period)}`}
            aria-current={section.path === pathname ? "page" : undefined}
          >
            {section.title}
          </Link>
        ))}
      </nav>
      <search className="filters">
        {filter && <TextFilter {...filter} value={parameters[filter.name] ?? ""} />}
        {(date || period.length === 0) && <DateInput name="at" label="On" date={date ?? ""} />}
        {period
          .filter(([name]) => name !== "at" || !date)
          .map(([name, text]) => (
            <button
              key={name}
              type="button"
              title="Remove"
              onClick={() => removeParameter({ name, text })}
            >
              <InlineText text={`${periodLabels[name]} ${formatBound(text)}`} />
              <Icon name="cross" />
            </button>
          ))}
      </search>
      <Content query={resolveLocalDates(parameters)} />
    </div>
  );
}

function formatBound(text: string): string {
  return isDate(text) || Number.isNaN(Date.parse(text)) ? text : formatAbsoluteTime(text);
}

function resolveLocalDates(parameters: Record<string, string>): Record<string, string> {
  const { at = "", ...others } = parameters;
  const expanded = isDate(at) ? { since: at, until: at, ...others } : parameters;
  return Object.fromEntries(
    Object.entries(expanded).map(([name, value]) => [name, resolveLocalDate({ name, value })]),
  );
}

function TextFilter({ name, label, value }: Record<"name" | "label" | "value", string>): ReactNode {
  const [text, setText] = useDebouncedParameter(name, value, 500);
  return (
    <label className="filter-date">
      {label}
      <input
        className={value ? "is-set" : undefined}
        placeholder="Any"
        autoCapitalize="none"
        value={text}
        onChange={({ target }) => setText(target.value.trim())}
      />
    </label>
  );
}
