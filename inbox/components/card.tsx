import { type ReactNode, useId } from "react";

interface CardProps {
  title: ReactNode;
  toolbar?: ReactNode;
  className?: string;
  children: ReactNode;
}

export function Card({ title, toolbar, className = "", children }: CardProps): ReactNode {
  const id = useId();
  return (
    <section className={`card ${className}`} aria-labelledby={id}>
      <div className="card-head">
        <h2 id={id}>{title}</h2>
        {toolbar && <div className="toolbar">{toolbar}</div>}
      </div>
      {children}
    </section>
  );
}
