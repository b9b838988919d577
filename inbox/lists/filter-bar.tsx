import { type KeyboardEvent, type ReactNode, useEffect, useState } from "react";
import { Icon } from "../components/icon.tsx";
import { InlineText } from "../content/text.tsx";
import { listRowElements } from "./list-position.ts";
import {
  filterDefinitions,
  isDate,
  removeParameter,
  setParameter,
  type UrlParameter,
} from "./url-filter.ts";

const searchDelayMs = 120;
const selectNames = ["status", "execution", "decidedBy", "flag"];
const combinedFlags = { "self-approved,overridden": "Self-approved or overridden" };
const dateNames = ["since", "until"];

interface FilterBarProps {
  parameters: UrlParameter[];
  /** The choices of "Decided by": names by principal ID. */
  deciders: Record<string, string>;
}

export function FilterBar({ parameters, deciders }: FilterBarProps): ReactNode {
  const [isExpanded, setExpanded] = useState(false);
  const listValues = (name: string): string[] =>
    parameters.filter((other) => other.name === name && !other.problem).map(({ value }) => value);
  const getChoices = (name: string): Record<string, string> | undefined =>
    name === "decidedBy"
      ? deciders
      : { ...filterDefinitions.get(name)?.choices, ...(name === "flag" && combinedFlags) };
  const hasControl = ({ name, value, problem }: UrlParameter): boolean =>
    !problem &&
    listValues(name).length === 1 &&
    (name === "search" ||
      selectNames.includes(name) ||
      (dateNames.includes(name) && isDate(value)));
  const chips = parameters.filter((parameter) => !hasControl(parameter));
  const activeCount = parameters.filter(
    (item) => item.name !== "search" && hasControl(item),
  ).length;
  return (
    <search className="filters">
      <SearchInput searchText={listValues("search")[0] ?? ""} />
      <button
        type="button"
        className="filter-toggle"
        aria-expanded={isExpanded}
        onClick={() => setExpanded(!isExpanded)}
      >
        Filters {activeCount > 0 && <span className="count">{activeCount}</span>}
      </button>
      <div className="filter-controls">
        {selectNames.map((name) => (
          <FilterSelect
            key={name}
            name={name}
            choices={getChoices(name)}
            values={listValues(name)}
          />
        ))}
        {dateNames.map((name) => (
          <DateInput key={name} name={name} date={listValues(name).find(isDate) ?? ""} />
        ))}
      </div>
      {chips.length > 0 && (
        <div className="filter-chips">
          {chips.map((parameter) => (
            <Chip key={`${parameter.name}=${parameter.text}`} parameter={parameter} />
          ))}
        </div>
      )}
    </search>
  );
}

/** Shows what is typed at once, and writes it to the URL after a pause. */
export function useDebouncedParameter(
  name: string,
  value: string,
  delayMs: number,
): [string, (text: string) => void] {
  const [pendingText, setPendingText] = useState<string>();
  useEffect(() => {
    if (pendingText === undefined) return;
    const timer = setTimeout(() => {
      setParameter(name, pendingText);
      setPendingText(undefined);
    }, delayMs);
    return () => clearTimeout(timer);
  }, [name, pendingText, delayMs]);
  return [pendingText ?? value, setPendingText];
}

function SearchInput({ searchText }: { searchText: string }): ReactNode {
  const [text, setText] = useDebouncedParameter("search", searchText, searchDelayMs);
  const handleKeyDown = (event: KeyboardEvent): void => {
    if (event.nativeEvent.isComposing || !["Escape", "Enter", "ArrowDown"].includes(event.key))
      return;
    // By default, Escape empties a search input.
    event.preventDefault();
    if (event.key !== "Escape") listRowElements()[0]?.focus();
  };
  return (
    <label className="search">
      <Icon name="search" />
      <input
        type="search"
        aria-label="Search"
        aria-keyshortcuts="/"
        placeholder="Search all reviews"
        maxLength={200}
        value={text}
        onChange={({ target }) => setText(target.value)}
        onKeyDown={handleKeyDown}
      />
    </label>
  );
}

interface FilterSelectProps {
  name: string;
  choices: Record<string, string> | undefined;
  values: string[];
}

function FilterSelect({ name, choices = {}, values }: FilterSelectProps): ReactNode {
  const label = filterDefinitions.get(name)?.label ?? name;
  const anyLabel = name === "decidedBy" ? "Any reviewer" : `Any ${label.toLowerCase()}`;
  return (
    <select
      aria-label={label}
      className={values.length > 0 ? "is-set" : undefined}
      value={values.join()}
      onChange={({ target }) => setParameter(name, target.value)}
    >
      <option value="">{anyLabel}</option>
      {values.length > 1 && !choices[values.join()] && (
        <option value={values.join()}>{values.length} selected</option>
      )}
      {Object.entries(choices).map(([value, text]) => (
        <option key={value} value={value}>
          {name === "decidedBy" ? `Decided by ${text}` : text}
        </option>
      ))}
    </select>
  );
}

export function DateInput({
  name,
  label,
  date,
}: {
  name: string;
  label?: string;
  date: string;
}): ReactNode {
  const [text, setText] = useDebouncedParameter(name, date, 4 * searchDelayMs);
  return (
    <label className="filter-date">
      {label ?? filterDefinitions.get(name)?.label}
      <input
        type="date"
        className={date ? "is-set" : undefined}
        max="9999-12-31"
        value={text}
        onChange={({ target }) => setText(target.value)}
      />
    </label>
  );
}

function Chip({ parameter }: { parameter: UrlParameter }): ReactNode {
  const { name, value, text, problem } = parameter;
  const { label, choices } = filterDefinitions.get(name) ?? {};
  return (
    <button
      type="button"
      className={problem ? "warning" : undefined}
      title="Remove"
      onClick={() => removeParameter(parameter)}
    >
      {problem && <span>Not applied:</span>}
      <span className="chip-text">
        <InlineText text={problem ? `${name}=${text}` : `${label}: ${choices?.[value] ?? value}`} />
      </span>
      {problem && <span>({problem})</span>}
      <Icon name="cross" />
    </button>
  );
}
