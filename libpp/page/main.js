// The one place that knows where the data comes from.
import { App } from "./app.js";
import { part } from "./dom.js";

new App(JSON.parse(part("#data").textContent || "")).start();
