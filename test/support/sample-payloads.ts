import type { Display } from "../../client/index.ts";

const firstNames = [
  "Alice",
  "Bob",
  "Carol",
  "Dmitri",
  "Efua",
  "Farid",
  "Greta",
  "Hiro",
  "Inês",
  "Jonas",
];
const lastNames = ["Andersen", "Baker", "Costa", "Dubois", "Eze", "Fischer", "García"];

export function createPayments(rowCount: number) {
  return Array.from({ length: rowCount }, (_, index) => ({
    invoice: `INV-${1000 + index}`,
    payee: `${firstNames[index % 10]} ${lastNames[index % 7]} ${index}`,
    iban: `DE${String(10 + (index % 89))}37040044${String(532_013_000 + index * 7919).padStart(10, "0")}`,
    amount: 1000 + ((index * 7717) % 250_000),
  }));
}

export const paymentDisplay: Display = {
  title: "Pay the batch {/batch}",
  fields: {
    "/execute_at": { type: "time", unit: "seconds" },
    "/payments": { type: "table", key: "/invoice" },
    "/payments/*/amount": { type: "money", currency: "/currency", unit: "minor" },
  },
};

/** A migration with three lines for each statement. */
export function createSql(statementCount: number): string {
  return Array.from(
    { length: statementCount },
    (_, index) =>
      `UPDATE accounts\n  SET plan = 'tier ${index % 4}', seats = ${index}\n  WHERE id = ${4000 + index};\n`,
  ).join("");
}

export function createManifest(image = "registry.example/shop/web:1.42.0") {
  return {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name: "web", namespace: "shop", labels: { "app.kubernetes.io/name": "web" } },
    spec: {
      replicas: 3,
      selector: { matchLabels: { app: "web" } },
      template: {
        metadata: { labels: { app: "web", tier: "frontend" } },
        spec: {
          containers: [
            {
              name: "web",
              image,
              args: ["serve", "--port", "8080"],
              env: [
                { name: "LOG_LEVEL", value: "info" },
                { name: "CACHE_SECONDS", value: "300" },
              ],
              resources: {
                limits: { cpu: "500m", memory: "512Mi" },
                requests: { cpu: "100m", memory: "128Mi" },
              },
              imagePullPolicy: "IfNotPresent",
            },
            {
              name: "proxy",
              image: "registry.example/envoy:1.36",
              ports: [{ containerPort: 443 }],
            },
          ],
          terminationGracePeriodSeconds: 30,
        },
      },
    },
  };
}

export function createTerraformPlan(databaseActions = ["update"]) {
  const describeResource = (type: string, name: string, change: object) => ({
    address: `${type}.${name}`,
    type,
    name,
    provider_name: "hashicorp/aws",
    change,
  });
  return {
    format_version: "1.2",
    resource_changes: [
      describeResource("aws_db_instance", "orders", {
        actions: databaseActions,
        before: { instance_class: "db.t4g.small", multi_az: false, tags: { team: "shop" } },
        after: { instance_class: "db.r7g.large", multi_az: true, tags: { team: "shop" } },
      }),
      describeResource("aws_s3_bucket", "logs", {
        actions: ["create"],
        before: null,
        after: { bucket: "shop-logs", force_destroy: false, cors_rule: [] },
      }),
    ],
  };
}

export const mail = {
  to: ["maria@example.com", "田中@example.jp"],
  subject: "Your refund of 1\u00a0299,00\u00a0€ ❤️",
  text: "Dear Maria,\r\n\r\nWe have refunded your order. 👩‍👩‍👧\r\nمی‌خواهم تشکر کنم\r\n\r\nThe shop",
  html: '<p>Dear Maria,</p>\n<p><a href="https://example.com/o/17">Your order</a></p>',
};
