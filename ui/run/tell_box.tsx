import type { JSX } from "preact";
import { useAction } from "../api/action.ts";
import { path, post } from "../api/client.ts";
import { draftOf } from "../api/drafts.ts";
import { Form, SendButton, TextField, whyCannotSend } from "../parts/form.tsx";

/** Sends a message to one agent. The transcript above it then shows whether it has arrived. */
export function TellBox({ runId, agentId }: { runId: string; agentId: string }): JSX.Element {
  const { text } = draftOf(`tell ${runId} ${agentId}`);
  const disabledReason = whyCannotSend("execute");
  const tell = useAction(async () => {
    const sent = text.value;
    if (disabledReason || sent.trim() === "") return;
    await post(path`/v1/api/runs/${runId}/tell`, { text: sent, agent: agentId });
    if (text.value === sent) text.value = "";
  });
  return (
    <Form class="tell" onSubmit={tell.run}>
      <TextField
        label="Tell the agent"
        text={text}
        rows={2}
        hint={disabledReason}
        error={tell.error}
      />
      <SendButton class="button primary" disabled={tell.isBusy || disabledReason !== undefined}>
        Send
      </SendButton>
    </Form>
  );
}
