import { memo, type ReactNode } from "react";
import { escapeHiddenCharacters } from "../../domain/presentation/hidden-characters.ts";
import {
  type Entry,
  formatViewInline,
  getViewSize,
  type ListView,
  type View,
} from "../../domain/presentation/view.ts";
import { Code } from "./code.tsx";
import { LongList, valueBatching } from "./long-list.tsx";
import { Scalar } from "./scalar.tsx";
import { Table } from "./table.tsx";
import { Text } from "./text.tsx";

const getEntrySize = ({ view }: Entry): number => getViewSize(view) + 1;
const formatViewText = (view: View): string => escapeHiddenCharacters(formatViewInline(view));
const renderCell = (view: View): ReactNode => <ViewContent view={view} />;

export const ViewContent = memo(function ViewContent({ view }: { view: View }): ReactNode {
  switch (view.kind) {
    case "scalar":
      return <Scalar view={view} />;
    case "text":
      return <Text text={view.value} />;
    case "code":
    case "sql":
      return <Code text={view.value} />;
    case "list":
      return <List view={view} />;
    case "table":
      return <Table view={view} renderCell={renderCell} />;
    case "fields":
      return <Entries entries={view.entries} />;
    case "mail":
      return (
        <div className="mail">
          <Entries entries={view.entries} />
          <Entries entries={view.bodies ?? []} />
        </div>
      );
  }
});

function List({ view }: { view: ListView }): ReactNode {
  return (
    <div className="items">
      <LongList
        {...valueBatching}
        items={view.items}
        formatItem={formatViewText}
        renderItem={(item, index) => (
          <span key={index} className="item">
            <Scalar view={item} />
          </span>
        )}
      />
    </div>
  );
}

/** A nested group is inside its parent's element, behind a rule that runs the group's whole height. */
function Entries({ entries }: { entries: Entry[] }): ReactNode {
  return (
    <div className="entries">
      <LongList
        {...valueBatching}
        items={entries}
        getSize={getEntrySize}
        formatItem={({ label, view }) =>
          `${escapeHiddenCharacters(label)}  ${formatViewText(view)}`
        }
        renderItem={({ label, name, view }, index) => (
          <div key={index} className={`entry entry-${view.kind}`}>
            <div className="field-name">
              <Text text={name ? `${label} ${name}` : label} />
            </div>
            <div className="entry-value">
              <ViewContent view={view} />
            </div>
          </div>
        )}
      />
    </div>
  );
}
