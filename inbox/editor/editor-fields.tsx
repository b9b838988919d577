import { Fragment, type ReactNode } from "react";
import { escapeHiddenCharacters } from "../../domain/presentation/hidden-characters.ts";
import { formatKey, formatPath } from "../../domain/presentation/json.ts";
import { LongList } from "../content/long-list.tsx";
import { InlineText, Text } from "../content/text.tsx";
import type { Leaf } from "./leaves.ts";

interface EditorFieldsProps {
  leaves: Leaf[];
  renderInput: (leaf: Leaf) => ReactNode;
}

/** One row for each leaf. Nested leaves follow the whole path of their parent, at any width. */
export function EditorFields({ leaves, renderInput }: EditorFieldsProps): ReactNode {
  const getParentName = (leaf: Leaf | undefined): string =>
    leaf && leaf.path.length > 1 ? formatPath(leaf.path.slice(0, -1)) : "";
  return (
    <div className="editor-fields">
      <LongList
        items={leaves}
        formatItem={({ path, value }) =>
          escapeHiddenCharacters(`${formatPath(path)}  ${JSON.stringify(value)}`)
        }
        renderItem={(leaf, index) => (
          <Fragment key={index}>
            {getParentName(leaf) !== getParentName(leaves[index - 1]) && (
              <h4>
                <InlineText text={getParentName(leaf)} />
              </h4>
            )}
            <div className="editor-field">
              <div className="editor-label">
                <Text text={formatKey(leaf.path.at(-1) ?? "")} />
              </div>
              <div>{renderInput(leaf)}</div>
            </div>
          </Fragment>
        )}
      />
    </div>
  );
}
