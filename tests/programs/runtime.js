// Optimised and deoptimised code, garbage, a compiled pattern, a timer and a child. Needs --allow-natives-syntax.
const { execFileSync } = require("child_process");

function total(points) {
    let sum = 0;
    for (const point of points) sum += point.x * point.y;
    return sum;
}

const points = Array.from({ length: 2000 }, (_, i) => ({ x: i, y: i % 7 }));
%PrepareFunctionForOptimization(total);
total(points);
%OptimizeFunctionOnNextCall(total);
console.log(total(points), %ActiveTierIsTurbofan(total) ? "optimised" : "interpreted");
console.log(total([{ y: 0.5, z: 0, x: 3 }]));

let matches = 0;
for (let i = 0; i < 5000; i++) matches += /(\d)\1.*5$/.test(JSON.stringify([i]).slice(1, -1));
setTimeout(() => console.log(matches, execFileSync("/bin/echo", ["child"]).toString()), 1);
