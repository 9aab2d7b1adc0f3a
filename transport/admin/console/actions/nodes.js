/** @import { Member } from "../types.js" */

import * as api from "../api.js";
import { ask, attempt } from "../parts/dialog.js";

/** @param {Member} node */
export const handOver = ({ name }) => ask({
  title: "Hand leadership over",
  text: [`Make ${name} the leader? Clients will reconnect to it.`],
  verb: "Hand over",
  run: async () => `${(await api.post("failover", { to: name })).leader} now leads.`,
});

/** @param {Member} node */
export const remove = ({ name, adminAddress }) => ask({
  title: "Remove node",
  text: [`Remove ${name} from the cluster? To come back it needs an empty data directory.`],
  verb: "Remove",
  danger: true,
  async run() {
    await api.remove(`nodes/${encodeURIComponent(name)}`);
    api.forgetNode(adminAddress);
    return `Removed ${name}.`;
  },
});

/** @param {Member} node */
export const checkRestart = ({ name }) => attempt(async () => {
  const { safe, reason } = await api.get(`nodes/${encodeURIComponent(name)}/check`);
  return safe ? `${name} is safe to restart.` : `${name} is not safe to restart: ${reason}`;
});
