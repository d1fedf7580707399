// Where the review stands, and what helps most.

import { call } from "./outbox.js";
import { byId, counted, write } from "./page.js";

const UNITS = { per_frame: "a frame", per_m3: "per m³" };
const LEADS = { random: "Crops help most now", frames: "Whole frames help most now" };

let isEstimating = false;
let isStale = false;
let bestTab = null;

const rounded = (value) => Number(value.toPrecision(3));

// An estimate can take seconds, so those that are asked for meanwhile become one.
export async function refresh() {
  isStale = true;
  if (isEstimating) return;
  isEstimating = true;
  while (isStale) {
    isStale = false;
    try {
      show((await call("/api/outlook")).outlook);
    } catch (error) {
      write("estimate", "There is no estimate.");
      write("gain", error.message);
    }
  }
  isEstimating = false;
}

function show({ estimate, neededCrops, neededFrames, bestTab: best }) {
  bestTab = best;
  if (estimate) showEstimate(estimate);
  else {
    const needs = [[neededFrames, "more whole frame"], [neededCrops, "more random crop"]].filter(([number]) => number);
    write("estimate", "The counts are not corrected yet.");
    const ending = best ? "" : " There is nothing left to show for that.";
    write("gain", `That needs at least ${needs.map((need) => counted(...need)).join(" and ")}.${ending}`);
  }
  paintLead();
}

function showEstimate({ unit, value, low, high, moreCrops, widthAfterCrops, moreFrames, widthAfterFrames }) {
  // A share of next to nothing would mean nothing.
  const margin = (width) => (width < 10 * value ? `±${Math.round((50 * width) / value)}%` : `±${rounded(width / 2)}`);
  const interval = `95% interval ${rounded(low)} to ${rounded(high)}, or ${margin(high - low)}`;
  write("estimate", `Corrected mean: ${rounded(value)} ${UNITS[unit]} (${interval}).`);
  const gains = [[moreCrops, "more crop", widthAfterCrops], [moreFrames, "more frame", widthAfterFrames]]
    .filter(([number]) => number)
    .map(([number, noun, width]) => `${counted(number, noun)} would make that about ${margin(width)}.`);
  const rest = unit === "per_m3" ? "counting noise, and any doubt in the calibration" : "counting noise";
  const advice = bestTab ? [] : [`More review would gain little, so you can stop. The rest is ${rest}.`];
  write("gain", [...gains, ...advice].join(" "));
}

// The button leads to the best tab from any other.
export function paintLead() {
  Object.assign(byId("lead"), { hidden: !bestTab, textContent: LEADS[bestTab] ?? "" });
  byId("lead").dataset.tab = bestTab;
  byId("lead").disabled = document.body.className === bestTab;
}
