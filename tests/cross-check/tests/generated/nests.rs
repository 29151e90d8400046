//! Writes a program of random loop nests, each launched once.

use std::ops::Range;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

/// Every index is far smaller than the room on each side of a pointer.
const MAIN: &str = "int main() {
float *a, *b; int* table; const int room = 1 << 20;
cudaMallocManaged(&a, 8*room); cudaMallocManaged(&b, 8*room); cudaMallocManaged(&table, 1024);
for (int i = 0; i < 256; i++) table[i] = i*i % 11;
a += room; b += room;";

const PREAMBLE: &str = "__shared__ float s[1024]; float v = 0;
int x = threadIdx.x, y = threadIdx.y, bx = blockIdx.x;
int col = blockIdx.x*blockDim.x + threadIdx.x, row = blockIdx.y*blockDim.y + threadIdx.y;";

const HELPERS: &str = "__device__ float get(const float* from, int at) { return from[at]; }
__device__ void put(float* to, int at, float value) { to[at] = value; }";

pub(crate) fn program(seeds: Range<u64>) -> String {
    let (mut lines, mut launches) = (vec![HELPERS.to_owned()], vec![MAIN.to_owned()]);
    for seed in seeds {
        let mut writer =
            Writer { rng: SmallRng::seed_from_u64(seed), lines: &mut lines, counters: Vec::new() };
        launches.push(writer.kernel(&format!("nest{seed}")));
    }
    [lines, launches].concat().join("\n") + "\n}\n"
}

struct Writer<'a> {
    rng: SmallRng,
    lines: &'a mut Vec<String>,
    /// Of the loops around the next line.
    counters: Vec<String>,
}

impl Writer<'_> {
    /// Returns the launch.
    fn kernel(&mut self, name: &str) -> String {
        self.lines
            .push(format!("__global__ void {name}(float* a, float* b, int* table, int n) {{"));
        self.lines.push(PREAMBLE.to_owned());
        self.statements(0, true);
        self.lines.push("}".to_owned());
        let grid = self.pick(&["1", "2", "3", "dim3(2, 2)"]);
        let block = self.pick(&["32", "64", "48", "dim3(32, 2)", "dim3(16, 4)", "dim3(8, 8)"]);
        let second = self.pick(&["b", "b", "b", "b + 3", "a + 40"]);
        let n = self.pick(&["32", "64", "40", "37"]);
        format!("{name}<<<{grid}, {block}>>>(a, {second}, table, {n});")
    }

    /// Barriers go only where `is_uniform` says that all threads of a block pass.
    fn statements(&mut self, depth: u32, is_uniform: bool) {
        for _ in 0..self.rng.random_range(1..=2) + u32::from(depth == 0) {
            match self.rng.random_range(0..10) {
                0..=4 if depth < 2 => self.looping(depth, is_uniform),
                5 if depth < 3 => {
                    let test = self.test();
                    self.lines.push(format!("if ({test}) {{"));
                    self.statements(depth + 2, false);
                    self.lines.push("}".to_owned());
                }
                6 if is_uniform => {
                    self.access();
                    self.lines.push("__syncthreads();".to_owned());
                    self.access();
                }
                6 if !self.counters.is_empty() && depth == self.counters.len() as u32 => {
                    self.access();
                    let test = self.test();
                    self.lines.push(format!("if ({test}) break;"));
                }
                _ => self.access(),
            }
        }
    }

    fn looping(&mut self, depth: u32, is_uniform: bool) {
        let i = format!("i{}", self.counters.len());
        let end = self.counters.last().cloned().filter(|_| self.rng.random());
        let end = end.unwrap_or_else(|| self.rng.random_range(2..12).to_string());
        let (head, is_same_for_all) = match self.rng.random_range(0..8) {
            0 => (format!("{i} = {end}; {i} >= 0; {i}--"), true),
            1 => (format!("{i} = 16; {i} > 0; {i} /= 2"), true),
            2 => (format!("{i} = 0; {i} < n; {i} += 8"), true),
            3 => (format!("{i} = x; {i} < 2*n; {i} += blockDim.x"), false),
            4 => (format!("{i} = col; {i} < 4*n; {i} += blockDim.x*gridDim.x"), false),
            _ => (format!("{i} = {}; {i} < {end}; {i}++", self.rng.random_range(0..2)), true),
        };
        self.lines.push(format!("for (int {head}) {{"));
        self.counters.push(i);
        self.statements(depth + 1, is_uniform && is_same_for_all);
        self.counters.pop();
        self.lines.push("}".to_owned());
    }

    fn access(&mut self) {
        let [to, from] = [(); 2].map(|()| self.element());
        let (array, index) = (self.pick(&["a", "b"]), self.index());
        self.lines.push(match self.rng.random_range(0..12) {
            0..=1 => format!("v += {from};"),
            2..=3 => format!("{to} = v;"),
            4..=5 => format!("{to} += v;"),
            6 => format!("atomicAdd(&{to}, v);"),
            7 => format!("put({array}, {index}, {from});"),
            8 => format!("{to} = get({array}, {index});"),
            9 => format!("{to} = v +\n    {from};"),
            _ => format!("{to} = {from};"),
        });
    }

    fn element(&mut self) -> String {
        match self.pick(&["a", "a", "b", "s"]) {
            "s" => format!("s[({}) & 1023]", self.index()),
            array => format!("{array}[{}]", self.index()),
        }
    }

    fn index(&mut self) -> String {
        let mut sum = self.rng.random_range(-1..3).to_string();
        for _ in 0..self.rng.random_range(1..=3) {
            let (variable, small) = (self.variable(), self.rng.random_range(2..6));
            let term = match self.rng.random_range(0..20) {
                0..=2 => format!("{variable}*{small}"),
                3..=7 => format!("{variable}*n"),
                8 => format!("{variable} / {small}"),
                9 => format!("{variable} % {small}"),
                10 => format!("min({variable}, n - 1)"),
                11 => format!("table[{variable} & 255]"),
                _ => variable,
            };
            sum += &format!(" {} {term}", self.pick(&["+", "+", "+", "-"]));
        }
        sum
    }

    fn test(&mut self) -> String {
        let left = self.variable();
        match self.rng.random_range(0..5) {
            0 => format!("{left} % 2 == 0"),
            1 => format!("{left} > 0"),
            2 => format!("{left} <= {}", self.variable()),
            _ => format!("{left} < n"),
        }
    }

    fn variable(&mut self) -> String {
        let mut names = vec!["x", "y", "bx", "col", "col", "row"];
        names.extend(self.counters.iter().flat_map(|counter| [counter.as_str(); 3]));
        names[self.rng.random_range(0..names.len())].to_owned()
    }

    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.rng.random_range(0..choices.len())]
    }
}
