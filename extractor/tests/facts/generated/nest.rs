//! Random kernels that can be printed as CUDA, and run here to see what they really touch.

use std::collections::HashMap;
use std::fmt;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

pub(super) const GLOBAL_ARRAYS: [&str; 2] = ["a", "b"];
pub(super) const SHARED_ARRAY: &str = "s";

#[derive(Clone)]
enum Expr {
    Number(i64),
    Name(String),
    Binary(Box<Expr>, &'static str, Box<Expr>),
    Min(Box<Expr>, Box<Expr>),
    /// An element of the read-only array `table`.
    Table(Box<Expr>),
}

enum Statement {
    Access {
        array: &'static str,
        index: Expr,
        writes: bool,
    },
    /// `var` runs from `start` while `test` holds, and becomes `next` after each iteration.
    Loop {
        var: String,
        start: Expr,
        test: Expr,
        next: Expr,
        tests_first: bool,
        body: Vec<Line>,
    },
    If {
        test: Expr,
        then: Vec<Line>,
        otherwise: Vec<Line>,
    },
    Leave {
        test: Expr,
        word: &'static str,
    },
    Barrier,
}

struct Line {
    number: u32,
    statement: Statement,
}

pub(super) struct Nest {
    pub name: String,
    pub grid: [u32; 2],
    pub block: [u32; 2],
    pub n: i32,
    body: Vec<Line>,
}

/// One executed access.
pub(super) struct Event {
    pub line: u32,
    pub array: &'static str,
    pub index: i64,
    pub writes: bool,
    pub block: [u32; 2],
    pub thread: [u32; 2],
    /// The line and the iteration of each loop around it.
    pub loops: Vec<(u32, i64)>,
    /// How many barriers the thread has passed.
    pub phase: u32,
}

#[derive(Default)]
pub(super) struct Trace {
    /// Thread by thread, each in program order.
    pub events: Vec<Event>,
    /// For each loop's line, how often the body ran each time that the loop did.
    pub trips: HashMap<u32, Vec<u64>>,
}

impl Nest {
    /// Appends the kernel to `text`, a statement to a line.
    pub(super) fn generate(seed: u64, text: &mut Vec<String>) -> Self {
        let mut rng = SmallRng::seed_from_u64(seed);
        let name = format!("nest{seed}_");
        let (grid, block) =
            ([rng.random_range(1..=3), 1], [rng.random_range(1..=4), rng.random_range(1..=2)]);
        text.push(format!(
            "__global__ void {name}(float* a, float* b, const int* table, int n) {{"
        ));
        text.push("__shared__ float s[4096]; float v = 0;".to_owned());
        text.push("int x = threadIdx.x, y = threadIdx.y, bx = blockIdx.x, g = blockIdx.x*blockDim.x + threadIdx.x;".to_owned());
        let n = rng.random_range(2..=5);
        let mut writer =
            Writer { rng, text, vars: Vec::new(), with_barriers: seed.is_multiple_of(3) };
        let body = writer.lines(0, true);
        text.push("}".to_owned());
        Nest { name, grid, block, n, body }
    }

    pub(super) fn run(&self) -> Trace {
        let mut trace = Trace::default();
        for bx in 0..self.grid[0] {
            for (x, y) in (0..self.block[1]).flat_map(|y| (0..self.block[0]).map(move |x| (x, y))) {
                let values = [
                    ("x", x),
                    ("y", y),
                    ("bx", bx),
                    ("g", bx * self.block[0] + x),
                    ("n", self.n as u32),
                ];
                let values =
                    values.iter().map(|&(name, value)| (name.to_owned(), value.into())).collect();
                let mut thread = Thread {
                    trace: &mut trace,
                    values,
                    block: [bx, 0],
                    thread: [x, y],
                    loops: vec![],
                    phase: 0,
                };
                thread.run(&self.body);
            }
        }
        trace
    }
}

struct Writer<'t> {
    rng: SmallRng,
    text: &'t mut Vec<String>,
    vars: Vec<String>,
    with_barriers: bool,
}

fn binary(a: Expr, operator: &'static str, b: Expr) -> Expr {
    Expr::Binary(Box::new(a), operator, Box::new(b))
}

impl Writer<'_> {
    /// Barriers go only where `uniform` says that all threads of a block pass.
    fn lines(&mut self, depth: u32, uniform: bool) -> Vec<Line> {
        (0..self.rng.random_range(1..=3) + u32::from(depth == 0))
            .map(|_| self.line(depth, uniform))
            .collect()
    }

    fn line(&mut self, depth: u32, uniform: bool) -> Line {
        let number = self.text.len() as u32 + 1;
        let statement = match self.rng.random_range(0..12) {
            0..=3 if depth < 3 && self.vars.len() < 2 => self.looping(depth, uniform),
            4 if depth < 3 => {
                let test = self.test();
                self.text.push(format!("if {test} {{"));
                let then = self.lines(depth + 2, false);
                self.text.push("} else {".to_owned());
                let otherwise =
                    if self.rng.random() { self.lines(depth + 2, false) } else { Vec::new() };
                self.text.push("}".to_owned());
                Statement::If { test, then, otherwise }
            }
            5 if !self.with_barriers => {
                let word = if self.vars.is_empty() {
                    "return"
                } else {
                    self.pick(&["break", "continue", "return"])
                };
                let test = self.test();
                self.text.push(format!("if {test} {word};"));
                Statement::Leave { test, word }
            }
            5..=7 if self.with_barriers && uniform => {
                self.text.push("__syncthreads();".to_owned());
                Statement::Barrier
            }
            _ => {
                let array =
                    self.pick(if self.with_barriers { &["a", "s", "s"] } else { &["a", "a", "b"] });
                let (index, writes) = (self.index(), self.rng.random());
                self.text.push(if writes {
                    format!("{array}[{index}] = v;")
                } else {
                    format!("v += {array}[{index}];")
                });
                Statement::Access { array, index, writes }
            }
        };
        Line { number, statement }
    }

    fn looping(&mut self, depth: u32, uniform: bool) -> Statement {
        let var = format!("i{}", self.text.len());
        let own = || Expr::Name(var.clone());
        let by_thread = self.rng.random_range(0..4) == 0;
        let low = if by_thread { Expr::Name("x".to_owned()) } else { self.bound(0) };
        let (high, step) = (self.bound(2), Expr::Number(self.pick(&[1, 1, 1, 2, 3])));
        let (start, test, next) = match self.rng.random_range(0..7) {
            0 => (high, binary(own(), self.pick(&[">", ">="]), low), binary(own(), "-", step)),
            1 => (high, binary(own(), ">", Expr::Number(0)), binary(own(), "/", Expr::Number(2))),
            2 => (Expr::Number(1), binary(own(), "<", high), binary(own(), "*", Expr::Number(2))),
            _ => (low, binary(own(), self.pick(&["<", "<", "<="]), high), binary(own(), "+", step)),
        };
        let tests_first = self.rng.random_range(0..6) > 0;
        self.text.push(if tests_first {
            format!("for (int {var} = {start}; {test}; {var} = {next}) {{")
        } else {
            format!("int {var} = {start}; do {{")
        });
        self.vars.push(var.clone());
        let body = self.lines(depth + 1, uniform && !by_thread);
        self.vars.pop();
        self.text.push(if tests_first {
            "}".to_owned()
        } else {
            format!("}} while ({var} = {next}, {test});")
        });
        Statement::Loop { var, start, test, next, tests_first, body }
    }

    fn bound(&mut self, least: i64) -> Expr {
        match (self.rng.random_range(0..4), self.vars.last()) {
            (0, Some(outer)) => Expr::Name(outer.clone()),
            (1, _) if least > 0 => Expr::Name("n".to_owned()),
            _ => Expr::Number(least + self.rng.random_range(0..3)),
        }
    }

    fn variable(&mut self) -> Expr {
        let mut names = vec!["x", "y", "bx", "g", "g"];
        names.extend(self.vars.iter().flat_map(|var| [var.as_str(); 3]));
        Expr::Name(names[self.rng.random_range(0..names.len())].to_owned())
    }

    fn index(&mut self) -> Expr {
        let mut sum = Expr::Number(self.rng.random_range(-1..3));
        for _ in 0..self.rng.random_range(1..=3) {
            let (variable, small) = (self.variable(), Expr::Number(self.rng.random_range(2..5)));
            let term = match self.rng.random_range(0..24) {
                0..=3 => binary(variable, "*", small),
                4..=6 => binary(variable, "*", Expr::Name("n".to_owned())),
                7..=8 => binary(variable, "*", Expr::Number(16)),
                9..=11 => binary(
                    binary(variable, "-", Expr::Number(1)),
                    self.pick(&["/", "%", "&", "^", "|", ">>"]),
                    small,
                ),
                12 => Expr::Min(Box::new(variable), Box::new(small)),
                13 => binary(variable, "*", self.variable()),
                14 => Expr::Table(Box::new(variable)),
                _ => variable,
            };
            sum = binary(sum, self.pick(&["+", "+", "+", "-"]), term);
        }
        sum
    }

    fn test(&mut self) -> Expr {
        let right = if self.rng.random() { self.variable() } else { self.bound(1) };
        let test = binary(self.index(), self.pick(&["<", ">=", "==", "!=", "<u"]), right);
        match self.rng.random_range(0..5) {
            0 => binary(test, self.pick(&["&&", "||"]), self.test()),
            _ => test,
        }
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.random_range(0..choices.len())]
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Expr::Number(number) => write!(out, "({number})"),
            Expr::Name(name) => write!(out, "{name}"),
            Expr::Binary(a, "<u", b) => write!(out, "((unsigned){a} < (unsigned){b})"),
            Expr::Binary(a, operator, b) => write!(out, "({a} {operator} {b})"),
            Expr::Min(a, b) => write!(out, "min({a}, {b})"),
            Expr::Table(index) => write!(out, "table[{index}]"),
        }
    }
}

struct Thread<'t> {
    trace: &'t mut Trace,
    values: HashMap<String, i64>,
    block: [u32; 2],
    thread: [u32; 2],
    loops: Vec<(u32, i64)>,
    phase: u32,
}

impl Thread<'_> {
    /// Returns the `break`, `continue` or `return` that cut the lines short.
    fn run(&mut self, lines: &[Line]) -> Option<&'static str> {
        lines.iter().find_map(|line| self.step(line))
    }

    fn step(&mut self, &Line { number: line, ref statement }: &Line) -> Option<&'static str> {
        match statement {
            &Statement::Access { array, ref index, writes } => {
                let (index, loops) = (self.value(index), self.loops.clone());
                let Thread { block, thread, phase, .. } = *self;
                self.trace.events.push(Event {
                    line,
                    array,
                    index,
                    writes,
                    block,
                    thread,
                    loops,
                    phase,
                });
            }
            Statement::Loop { var, start, test, next, tests_first, body } => {
                self.values.insert(var.clone(), self.value(start));
                let (mut trips, mut left) = (0, None);
                while left.is_none() && (trips == 0 && !tests_first || self.value(test) != 0) {
                    self.loops.push((line, trips));
                    left = self.run(body).filter(|&word| word != "continue");
                    self.loops.pop();
                    self.values.insert(var.clone(), self.value(next));
                    trips += 1;
                }
                self.trace.trips.entry(line).or_default().push(trips as u64);
                return left.filter(|&word| word == "return");
            }
            Statement::If { test, then, otherwise } => {
                return self.run(if self.value(test) != 0 { then } else { otherwise });
            }
            Statement::Leave { test, word } => return (self.value(test) != 0).then_some(word),
            Statement::Barrier => self.phase += 1,
        }
        None
    }

    fn value(&self, expr: &Expr) -> i64 {
        let (a, operator, b) = match expr {
            Expr::Number(number) => return *number,
            Expr::Name(name) => return self.values[name],
            Expr::Min(a, b) => return self.value(a).min(self.value(b)),
            Expr::Table(index) => return (self.value(index) * 5 + 1).rem_euclid(3) - 1,
            Expr::Binary(a, operator, b) => (self.value(a), *operator, self.value(b)),
        };
        match operator {
            "+" => a + b,
            "-" => a - b,
            "*" => a * b,
            "/" => a / b,
            "%" => a % b,
            "&" => a & b,
            "^" => a ^ b,
            "|" => a | b,
            ">>" => a >> b,
            "<" => (a < b).into(),
            "<u" => ((a as u32) < b as u32).into(),
            "<=" => (a <= b).into(),
            ">" => (a > b).into(),
            ">=" => (a >= b).into(),
            "==" => (a == b).into(),
            "!=" => (a != b).into(),
            "&&" => (a != 0 && b != 0).into(),
            "||" => (a != 0 || b != 0).into(),
            _ => unreachable!("{operator}"),
        }
    }
}
