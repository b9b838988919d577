/** A destination whose worker freezes while opening it: after the send is committed, before the request is sent. */
export default function openDestination({ options }) {
  process.kill(process.pid, "SIGSTOP");
  return {
    async send({ action }, signal) {
      await fetch(options.url, { method: "POST", body: JSON.stringify(action.payload), signal });
      return { result: "applied" };
    },
  };
}
