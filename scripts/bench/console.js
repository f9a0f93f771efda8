// The console in Chromium, with 10,000 answered requests and 10,000 notes.
import { ask, enter, launch, linkTo, newPage, noBrowser, openTab } from '../../test/console/browser.js';
import { writeTree } from '../../test/support/files.js';
import { interleave, time, under } from './measure.js';
import { writeAnsweredPairs } from './requests.js';

const COUNT = 10_000;

/** Each goes from a key or click to the result on the screen. They run in this order. */
const STEPS = {
  'console-open': async (page, url) => {
    await page.goto(url);
    await page.getByLabel('Question').waitFor();
  },
  'console-ask': async (page) => {
    await ask(page, 'ping');
    await appears(page, '.answer .prose', 'pong');
  },
  'console-notes': async (page) => {
    await openTab(page, 'Notes');
    await appears(page, '.rows .name', 'note-0.md');
  },
  'console-filter': async (page) => {
    await page.locator('input').fill(`${COUNT - 1}`);
    await appears(page, '.rows .name', `note-${COUNT - 1}.md`);
  },
  'console-read': async (page) => {
    await page.locator('.rows a').click();
    await appears(page, '.prose', `Note ${COUNT - 1}`);
  },
  'console-requests': async (page) => {
    await openTab(page, 'Requests');
    await appears(page, '.request .facts', 'rung 0');
  },
  'console-trails': async (page) => {
    await openTab(page, 'Trails');
    await appears(page, '.graph', `${COUNT.toLocaleString('en')} requests`);
  },
};

/** Looks on every frame, where a locator would wait longer and longer between looks. */
function appears(page, selector, text) {
  const isThere = ([selector, text]) => document.querySelector(selector)?.textContent.includes(text);
  return page.waitForFunction(isThere, [selector, text]);
}

function makeBead(box) {
  const at = new Date().toISOString();
  const trace = `${JSON.stringify({ version: 1, at, caller: 'mount', rung: 0, costUsd: 0 })}\n`;
  const bead = box.folder('bead', {
    'agent.md': '',
    [`running/trails/${at.slice(0, 10)}.jsonl`]: trace.repeat(COUNT),
  });
  for (let note = 0; note < COUNT; note++) writeTree(bead, { [`notes/note-${note}.md`]: `# Note ${note}\n` });
  writeAnsweredPairs(bead, COUNT);
}

export const suite = {
  name: 'console',
  workloads: Object.keys(STEPS),
  skip: noBrowser,
  async *run({ box, runs }) {
    makeBead(box);
    await box.sh(`echo 'mount -c ~/bead /' > table.ns; beadfs serve --no-mount --port 0 --ns table.ns`);
    const browser = await launch();
    try {
      const page = await newPage(browser);
      const link = await linkTo(box);
      await enter(page, link);
      const samples = await interleave(['beadfs'], runs, async () => {
        const figures = {};
        for (const [name, step] of Object.entries(STEPS))
          figures[name] = await time(() => step(page, new URL(link).origin));
        return figures;
      });
      for (const [name, { beadfs }] of Object.entries(samples)) yield under(1000, name, beadfs);
    } finally {
      await browser.close();
    }
  },
};
