// A bead with a model-labelled corpus: 60 invented facts, each asked in five wordings in its chats/, and in a
// sixth that is in no chat. The wordings are templates that every crop shares.

const CROPS = {
  barley: ['March', 4, 12, 95, 'Alder'],
  beans: ['May', 5, 15, 70, 'Birch'],
  beets: ['April', 2, 10, 60, 'Cedar'],
  carrots: ['April', 1, 6, 75, 'Elm'],
  garlic: ['October', 6, 14, 240, 'Hazel'],
  kale: ['July', 2, 45, 55, 'Larch'],
  leeks: ['February', 1, 16, 130, 'Maple'],
  lettuce: ['August', 1, 25, 50, 'Oak'],
  maize: ['May', 4, 30, 110, 'Pine'],
  onions: ['March', 2, 11, 120, 'Rowan'],
  peas: ['February', 3, 7, 65, 'Willow'],
  squash: ['June', 3, 90, 100, 'Yew'],
};

/** For each fact: the answer, then the wordings. `C` stands for the crop and `V` for the fact. */
const FACTS = [
  [
    'Sow C in V.',
    'When do we sow C?',
    'Which month is right for C?',
    'When should C go in the ground?',
    'What is the sowing time of C?',
    'I have seed for C. When do I start?',
    'At what point of the year is C planted?',
  ],
  [
    'Sow C V cm deep.',
    'How deep do we sow C?',
    'What is the sowing depth of C?',
    'How far down should C go?',
    'How much soil goes over C?',
    'At what depth is C planted?',
    'How deeply must I bury the seed of C?',
  ],
  [
    'Space C V cm apart.',
    'How far apart do we sow C?',
    'What is the spacing of C?',
    'How much room does C need?',
    'What distance goes between plants of C?',
    'How closely can C stand?',
    'What gap should I leave in a row of C?',
  ],
  [
    'Harvest C after V days.',
    'How long until C is ripe?',
    'How many days does C take?',
    'How soon can we harvest C?',
    'What is the time to maturity of C?',
    'How long does C need to grow?',
    'How long is the wait before picking C?',
  ],
  [
    'The seed of C is in bin V.',
    'Where is the seed of C?',
    'Which bin holds C?',
    'Where do we keep C?',
    'Where can I find C?',
    'In what place is C stored?',
    'Where should I look for the packet of C?',
  ],
];

const items = Object.entries(CROPS).flatMap(([crop, values]) =>
  FACTS.map((templates, at) => {
    const [answer, ...questions] = templates.map((text) =>
      text.replace('C', crop).replace(/\bV\b/, values[at]),
    );
    return { answer, questions, values, value: values[at] };
  }),
);

/** An answer is right if it gives the fact that was asked for, and none of the crop's others. */
export const REWORDINGS = items.map(({ questions, values, value }) => {
  const gives = (text, fact) => new RegExp(`\\b${fact}\\b`).test(text);
  return {
    question: questions.at(-1),
    hasFact: (text) => gives(text, value),
    isRight: (text) => values.every((fact) => gives(text, fact) === (fact === value)),
  };
});

/** Questions that no note answers: about other things than the five facts, and about other crops. */
export const UNANSWERABLE = [
  ...[
    'What does the seed of C cost?',
    'Who sold us the C?',
    'How much water does C need?',
    'Which pests attack C?',
    'How tall does C grow?',
    'When did we last buy C?',
    'How many kilos of C did we harvest?',
    'Is C safe for dogs?',
    'Where is the best market for C?',
    'Which variety of C do we grow?',
    'How long does C keep in the cellar?',
    'Why did the C fail?',
  ].flatMap((text, at) => [at, at + 5].map((crop) => text.replace('C', Object.keys(CROPS)[crop % 12]))),
  ...['turnips', 'oats'].flatMap((crop) => FACTS.map(([, first]) => first.replace('C', crop))),
];

export function chatOf(question, answer, by = 'teacher · rung 3') {
  const time = '2026-06-01T00:00:00.000Z';
  return `## Question · ${time}\n\n${question}\n\n## Answer · ${time} · ${by}\n\n${answer}\n\n`;
}

/** The bead's files, with the first `count` of its 300 chats. */
export function seedStore(count = Infinity) {
  const notes = Object.entries(CROPS).map(([crop, [month, depth, gap, days, bin]]) => [
    `notes/${crop}.md`,
    `Month: ${month}. Depth: ${depth} cm. Apart: ${gap} cm. Ripe: ${days} days. Bin: ${bin}.\n`,
  ]);
  const chats = items
    .flatMap(({ questions, answer }) => questions.slice(0, -1).map((question) => chatOf(question, answer)))
    .slice(0, count)
    .map((chat, at) => [`chats/${String(at).padStart(3, '0')}.md`, chat]);
  return { 'agent.md': 'You keep the seed store of a farm.\n', ...Object.fromEntries([...notes, ...chats]) };
}
