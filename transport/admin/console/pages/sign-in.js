/** @import { Page } from "../types.js" */

import * as api from "../api.js";
import { labelled } from "../parts/dialog.js";
import { el, setText } from "../parts/dom.js";

/** @param {string} reason Why the last user is gone, if there was one. @param {() => void} done @returns {Page} */
export function signIn(reason, done) {
  const problem = el("p", { class: "error", role: "alert" });
  /** @param {Event} event */
  async function submit(event) {
    event.preventDefault();
    const values = new FormData(form);
    api.signIn(String(values.get("user")).trim(), String(values.get("password")));
    try {
      await api.get("node");
      done();
    } catch (error) {
      api.signOut();
      setText(problem, api.textOf(error));
    }
  }
  const form = el("form", { class: "card sign-in", submit }, el("h1", {}, "Sign in"), reason && el("p", { class: "muted" }, reason),
    labelled({ label: "User", name: "user", autocomplete: "username", autocapitalize: "none", required: true }),
    labelled({ label: "Password", name: "password", type: "password", autocomplete: "current-password" }),
    problem, el("button", { class: "primary" }, "Sign in"));
  return { title: "Sign in", content: [form] };
}
