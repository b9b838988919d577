import type { ReactNode } from "react";
import { HistoryPage, isHistoryPath } from "../history/history-page.tsx";
import { AllReviews } from "../lists/all-reviews.tsx";
import { YourTurn } from "../lists/your-turn.tsx";
import { OperationsPage } from "../operations/operations-page.tsx";
import { ConfirmDialogProvider } from "../review/confirm-button.tsx";
import { ReviewPage } from "../review/review-page.tsx";
import { Layout } from "./layout.tsx";
import { NotFound } from "./not-found.tsx";
import { useUrl } from "./router.tsx";
import { Session } from "./session.tsx";

export function App(): ReactNode {
  const { pathname } = useUrl();
  return (
    <Session>
      <Layout>
        <ConfirmDialogProvider>{renderPage(pathname)}</ConfirmDialogProvider>
      </Layout>
    </Session>
  );
}

function renderPage(pathname: string): ReactNode {
  const id = /^\/reviews\/([^/]+)/.exec(pathname)?.[1];
  if (id) return <ReviewPage id={decodeURIComponent(id)} />;
  if (pathname === "/all") return <AllReviews />;
  if (pathname === "/operations") return <OperationsPage />;
  if (isHistoryPath(pathname)) return <HistoryPage />;
  if (pathname === "/") return <YourTurn />;
  return <NotFound title="There is no such page">Check the address for a typing error.</NotFound>;
}
