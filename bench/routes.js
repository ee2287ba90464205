// routes.js: a workload for node. Finds shortest paths in seeded graphs, with a binary heap of objects.
'use strict';
const NODES = 20000, EDGES = 6;
let seed = 1;
const random = (limit) => (seed = seed * 48271 % 2147483647) % limit;

function push(heap, item) {
    let at = heap.length;
    for (; at > 0 && heap[(at - 1) >> 1].cost > item.cost; at = (at - 1) >> 1)
        heap[at] = heap[(at - 1) >> 1];
    heap[at] = item;
}

function pop(heap) {
    const first = heap[0], last = heap.pop();
    let at = 0;
    for (let child = 1; child < heap.length; at = child, child = 2 * at + 1) {
        if (child + 1 < heap.length && heap[child + 1].cost < heap[child].cost)
            child++;
        if (heap[child].cost >= last.cost)
            break;
        heap[at] = heap[child];
    }
    if (at < heap.length)
        heap[at] = last;
    return first;
}

const graph = Array.from({length: NODES},
    () => Array.from({length: EDGES}, () => ({to: random(NODES), cost: 1 + random(99)})));
let total = 0;
for (let start = 0; start < Number(process.argv[2]); start++) {
    const best = new Map(), heap = [{to: start, cost: 0}];
    while (heap.length) {
        const {to, cost} = pop(heap);
        if (best.has(to))
            continue;
        best.set(to, cost);
        total += cost;
        for (const edge of graph[to]) {
            if (!best.has(edge.to))
                push(heap, {to: edge.to, cost: cost + edge.cost});
        }
    }
}
console.log(total);
