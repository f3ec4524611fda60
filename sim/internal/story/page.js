// Draws `frames` and `lost`, which page.go supplies. Text goes in only as text.
const byId = id => document.getElementById(id);

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), {className});
  made.append(...children);
  return made;
}

// One scale for the whole story, so that a record stays in its place.
const span = frames.reduce((most, f) => Math.max(most, f.committed, ...f.lanes.map(l => l.end)), 3);
const percent = offset => `${100 * offset / span}%`;
const holds = (log, epoch, offset) => (log ?? []).some(s => s.epoch === epoch && s.start <= offset && offset < s.end);

// pieces cuts a stretch into single records if they fit, and otherwise wherever
// another stretch of its epoch begins or ends.
function pieces(stretch, others) {
  const {start, end} = stretch;
  const cuts = span <= 40 ? Array.from({length: end - start}, (_, i) => start + i) : others.filter(s => s.epoch === stretch.epoch).flatMap(s => [s.start, s.end]);
  const edges = [...new Set([start, end, ...cuts.filter(at => start < at && at < end)])].sort((a, b) => a - b);
  return edges.slice(1).map((to, i) => ({epoch: stretch.epoch, start: edges[i], end: to}));
}

function drawRecords({epoch, start, end}, dropped) {
  const range = end === start + 1 ? `${start}` : `${start}–${end - 1}`;
  const isLost = holds(lost, epoch, start);
  const box = element('div', 'record', (end - start) / span > .08 ? `${range} · e${epoch}` : span <= 40 ? range : '');
  box.classList.toggle('lost', isLost);
  box.classList.toggle('dropped', dropped);
  box.title = `offset ${range} of epoch ${epoch}${isLost ? ', acknowledged and lost' : ''}`;
  Object.assign(box.style, {left: percent(start), width: percent(end - start)});
  if (!isLost && !dropped) box.style.background = `var(--epoch${epoch % 4})`;
  return box;
}

function drawLane(lane, before, committed) {
  const log = lane.log ?? [], edges = [...lost, ...log];
  const dropped = (before?.log ?? []).flatMap(s => pieces(s, edges)).filter(p => p.start >= lane.end);
  const mark = (name, side, offset) => {
    const made = element('div', name);
    made.style[side] = percent(offset);
    return made;
  };
  const badges = [element('span', `badge role ${lane.role}`, lane.role)];
  if (lane.set) badges.push(element('span', 'badge', `in ${lane.set}`));
  badges.push(...(lane.faults ?? []).map(name => element('span', 'badge trouble', name)));
  const numbers = [
    lane.epoch >= 0 && `epoch ${lane.epoch}`, lane.isr && `ISR ${lane.isr}`,
    `log end ${lane.end}`, `HW ${lane.highWatermark}`, `synced ${lane.synced}`,
  ];
  return element('div', `lane ${lane.role}`,
    element('div', 'facts', element('strong', '', `broker ${lane.broker}`), ...badges,
      element('div', 'numbers muted', numbers.filter(Boolean).join(' · '))),
    element('div', 'track',
      ...log.flatMap(s => pieces(s, edges)).map(p => drawRecords(p, false)), ...dropped.map(p => drawRecords(p, true)),
      mark('synced', 'width', lane.synced), mark('committed', 'left', committed), mark('watermark', 'left', lane.highWatermark)));
}

const marks = {fault: 'fault', repair: 'repair', election: 'election', truncation: 'log cut', outcome: 'outcome'};
const rows = frames.map((frame, i) => {
  const cells = frame.lanes.map(l => element('td', `cell ${l.role} ${l.faults ? 'impaired' : ''}`,
    ['down', 'offline', 'no replica'].includes(l.role) ? l.role : `${l.end}/${l.highWatermark}${l.isr ? ' leads' : ''}`));
  const row = element('tr', frame.kind, element('td', 'muted', `${frame.seconds.toFixed(3)} s`), ...cells,
    element('td', 'mark', marks[frame.kind] ?? ''), element('td', '', frame.text));
  row.onclick = () => show(i);
  return row;
});
const body = element('tbody', '');
rows.forEach(row => body.append(row));
byId('steps').append(
  element('thead', '', element('tr', '', element('th', '', 'time'), ...frames[0].lanes.map(l => element('th', 'cell', `broker ${l.broker}`)),
    element('th', ''), element('th', '', 'what happens (columns: log end/high watermark)'))),
  body);

let current = 0;
function show(step) {
  rows[current].removeAttribute('aria-current');
  current = Math.max(0, Math.min(frames.length - 1, step));
  rows[current].setAttribute('aria-current', 'step');
  const frame = frames[current];
  // The outcome of a violation has the state of the step before it, and keeps its marks.
  const before = frames[current - (frame.kind === 'outcome' && frames[current - 1]?.seconds === frame.seconds ? 2 : 1)];
  byId('lanes').replaceChildren(...frame.lanes.map((lane, i) => drawLane(lane, before?.lanes[i], frame.committed)));
  byId('position').textContent = `${current + 1} of ${frames.length}`;
  byId('caption').textContent = frame.text;
  byId('back').disabled = current === 0;
  byId('next').disabled = current === frames.length - 1;
  history.replaceState(null, '', `#${current + 1}`);
}

byId('back').onclick = () => show(current - 1);
byId('next').onclick = () => show(current + 1);
addEventListener('keydown', event => {
  const step = {ArrowLeft: current - 1, ArrowRight: current + 1, Home: 0, End: frames.length}[event.key];
  if (step === undefined || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  show(step);
});
const showLinked = () => show((parseInt(location.hash.slice(1), 10) || 1) - 1);
addEventListener('hashchange', showLinked);
showLinked();
