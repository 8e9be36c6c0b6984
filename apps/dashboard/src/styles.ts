export const STYLES = /* css */ `
:root {
  color-scheme: light dark;
  --page: #f6f7f9; --card: #fff; --line: #e2e5ea; --text: #1b2029; --soft: #5d6675; --accent: #4338ca;
  --scheduled: #2563eb; --queued: #0e7490; --running: #b45309; --finished: #15803d; --failed: #dc2626; --canceled: #6b7280; --held: #9333ea; --waiting: #be185d;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #0e1116; --card: #171b22; --line: #2a303b; --text: #e6e9ef; --soft: #9aa4b4; --accent: #a5b4fc;
    --scheduled: #60a5fa; --queued: #22d3ee; --running: #fbbf24; --finished: #4ade80; --failed: #f87171; --canceled: #9ca3af; --held: #c084fc; --waiting: #f472b6;
  }
}
.scheduled { --tone: var(--scheduled); } .queued { --tone: var(--queued); } .running, .warn { --tone: var(--running); }
.finished { --tone: var(--finished); } .failed, .error { --tone: var(--failed); } .canceled, .info { --tone: var(--canceled); } .held { --tone: var(--held); } .waiting { --tone: var(--waiting); }

* { box-sizing: border-box; }
body { margin: 0; background: var(--page); color: var(--text); font: 14px/1.5 system-ui, sans-serif; font-variant-numeric: tabular-nums; }
a { color: var(--accent); text-decoration: none; }
a:hover { text-decoration: underline; }
:focus-visible { outline: 2px solid var(--accent); outline-offset: 2px; }
code, pre, .mono { font: 12.5px/1.6 ui-monospace, monospace; }
pre { margin: 0; overflow-x: auto; }
h1 { margin: 0 0 16px; font-size: 22px; overflow-wrap: anywhere; }
h2 { margin: 0; font-size: 14px; }
.soft, .empty, time { color: var(--soft); }
.skip { position: absolute; left: -999px; }
.skip:focus { left: 8px; top: 8px; padding: 8px; background: var(--card); }

header { display: flex; flex-wrap: wrap; align-items: center; gap: 0 28px; padding: 0 max(16px, 50% - 604px); background: var(--card); border-bottom: 1px solid var(--line); }
header strong { padding: 12px 0; font-size: 17px; color: var(--accent); }
header nav { display: flex; gap: 22px; overflow-x: auto; }
header nav a { padding: 14px 0 12px; border-bottom: 2px solid transparent; color: var(--soft); font-weight: 500; outline-offset: -2px; }
header nav a[aria-current=page] { border-color: var(--accent); color: var(--text); }
#pulse { margin-left: auto; color: var(--soft); }
#pulse.lost { color: var(--failed); font-weight: 600; }
main { max-width: 1240px; margin: auto; padding: 24px 16px 48px; }

.card { min-width: 0; margin: 0 0 16px; background: var(--card); border: 1px solid var(--line); border-radius: 10px; }
.card > h2, figcaption { padding: 12px 16px; }
.card > pre, .card > .inner { padding: 0 16px 14px; }
.empty { margin: 0; padding: 32px 16px; text-align: center; }
.alert, .notice { margin: 0 0 16px; padding: 12px 16px; border-radius: 10px; overflow-wrap: anywhere; }
.alert { background: #b91c1c; color: #fff; }
.alert code { padding: 2px 6px; border-radius: 4px; background: #0004; }
.notice { background: color-mix(in srgb, var(--finished) 14%, var(--card)); }
.tiles { display: grid; grid-template-columns: repeat(auto-fit, minmax(104px, 1fr)); gap: 12px; margin-bottom: 16px; }
.tiles .card { margin: 0; padding: 12px 14px; color: var(--text); }
.tiles b { display: block; font-size: 21px; font-weight: 600; }
.halves { display: grid; grid-template-columns: 1fr 1fr; gap: 0 16px; align-items: start; }
.sided { display: grid; grid-template-columns: 190px minmax(0, 1fr); gap: 16px; align-items: start; }
.states { padding: 6px; }
.states a { display: flex; justify-content: space-between; gap: 12px; padding: 7px 10px; border-radius: 6px; color: var(--text); white-space: nowrap; }
.states a[aria-current=page] { background: color-mix(in srgb, var(--accent) 12%, transparent); font-weight: 600; }
.key::before { content: ''; display: inline-block; width: 8px; height: 8px; margin-right: 7px; border-radius: 50%; background: var(--tone, var(--accent)); }
.badge { padding: 2px 9px; border-radius: 99px; background: color-mix(in srgb, var(--tone) 13%, transparent); color: var(--tone); font-size: 12px; font-weight: 600; white-space: nowrap; }

.scroll { overflow-x: auto; }
table { width: 100%; border-collapse: collapse; }
th, td { padding: 9px 12px; text-align: left; white-space: nowrap; }
th:first-child, td:first-child { padding-left: 16px; }
thead th { color: var(--soft); font: 500 12px system-ui, sans-serif; }
td { border-top: 1px solid var(--line); }
td small { display: block; max-width: 30ch; overflow: hidden; text-overflow: ellipsis; color: var(--soft); }
.number { text-align: right; }
.wide { width: 100%; min-width: 160px; max-width: 0; overflow: hidden; text-overflow: ellipsis; }

.bar { display: flex; flex-wrap: wrap; align-items: center; gap: 8px; padding: 12px 16px; }
main > .bar { padding: 0 0 16px; }
.bar.top { border-bottom: 1px solid var(--line); }
.bar form { display: flex; gap: 8px; }
.push { margin-left: auto; }
.search { display: grid; grid-template-columns: repeat(auto-fit, minmax(120px, 1fr)); gap: 8px; align-items: end; padding: 12px 16px; }
label { color: var(--soft); font-size: 12px; }
input:not([type=checkbox]), button { height: 34px; padding: 0 12px; border: 1px solid var(--line); border-radius: 7px; background: var(--card); color: var(--text); font: inherit; font-size: 14px; }
.search input { width: 100%; }
button { cursor: pointer; font-weight: 500; white-space: nowrap; }
button:hover { border-color: var(--accent); }
button.primary { border-color: var(--accent); background: var(--accent); color: var(--card); }

figcaption { display: flex; flex-wrap: wrap; gap: 4px 16px; }
figcaption h2 { margin-right: auto; }
.chart svg { display: block; width: calc(100% - 32px); height: 130px; margin: 0 16px; border-top: 1px dashed var(--line); border-bottom: 1px solid var(--line); }
.chart rect { fill: var(--tone, transparent); }
.chart a:hover .hit { fill: var(--line); }
.peak, .axis { padding: 0 16px; color: var(--soft); font-size: 12px; }
.axis { display: flex; justify-content: space-between; padding: 4px 16px 12px; }
.tiles time { color: inherit; }
.timeline { margin: 0; padding: 0 16px 10px; list-style: none; }
.timeline li, dl div { display: flex; flex-wrap: wrap; justify-content: space-between; gap: 0 16px; padding: 5px 0; }
dl { margin: 0; } dt { color: var(--soft); } dd { margin: 0; overflow-wrap: anywhere; }
pre.error { margin-bottom: 8px; color: var(--tone); }
.line { white-space: pre-wrap; overflow-wrap: anywhere; }
.line b { color: var(--tone); }

@media (max-width: 760px) {
  header nav { order: 3; width: 100%; justify-content: space-between; gap: 6px; font-size: 12.5px; }
  .tiles { gap: 8px; }
  .tiles .card { padding: 10px; font-size: 13px; white-space: nowrap; }
  .timeline li { flex-direction: column; }
  .halves, .sided { grid-template-columns: minmax(0, 1fr); gap: 0; }
  .states { display: grid; grid-template-columns: 1fr 1fr; }
  .tiles b { font-size: 17px; }
}
`;
