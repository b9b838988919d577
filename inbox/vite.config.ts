import { defineConfig } from "vite";

export default defineConfig({
  build: {
    rolldownOptions: {
      // TanStack Query marks its files "use client", which means nothing without server rendering.
      checks: { moduleLevelDirective: false },
      // Libraries change less often than the inbox, so their chunk stays cached longer.
      output: { codeSplitting: { groups: [{ name: "libraries", test: /node_modules/ }] } },
    },
  },
});
