//! Joins a candidate with a rewrite of that candidate's kernel, into one proposal against the original.

use warpsmith_syntax::tokens::{self, span};

use super::declared::Declared;
use super::launch::DeclaredLaunch;
use super::plan_lines::operand;
use crate::source::edit::{Edit, edited};
use crate::source::items::{function_name, function_with_comment, items};
use crate::source::words::renamed;

/// A candidate of one launch, with its constants as they now are.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Base {
    device_code: String,
    launch: DeclaredLaunch,
    conditions: Vec<String>,
}

impl Base {
    /// `None` for a plan.
    pub fn of(code: &str) -> Option<Self> {
        let Declared { code, launch, lines, .. } = Declared::of(code, "").ok()?;
        let base = Self { device_code: code, launch, conditions: lines.conditions };
        lines.launches.is_empty().then_some(base)
    }

    /// As a proposal that takes the original's place whatever the arguments, for the rewrites to read.
    pub fn unconditional(&self) -> String {
        format!("{}{}", comment_lines(&self.launch, &[]), self.device_code)
    }

    /// `rewrite` is a proposal against the program with this candidate in it.
    pub fn then(&self, rewrite: &str) -> Option<String> {
        let Declared { code, launch: new, lines, tunables } = Declared::of(rewrite, "").ok()?;
        if !lines.launches.is_empty() {
            return None;
        }
        let old = &self.launch;
        let sizes = |new: &[String], old: &[String]| match new {
            [] => old.to_vec(),
            _ => new.iter().map(|size| self.translated(size)).collect(),
        };
        let mut launch = DeclaredLaunch {
            grid: sizes(&new.grid, &old.grid),
            block: sizes(&new.block, &old.block),
            shared: new.shared.map(|bytes| self.translated(&bytes)).or(old.shared.clone()),
            ..old.clone()
        };
        for mut arg in new.args {
            arg.value = self.translated(&arg.value);
            launch.args.push(arg);
        }
        launch
            .zeroed
            .extend(new.zeroed.into_iter().map(|(it, count)| (it, self.translated(&count))));
        let mut conditions = self.conditions.clone();
        conditions.extend(lines.conditions.iter().map(|it| self.translated(it)));

        let mut text = comment_lines(&launch, &conditions);
        for tunable in tunables {
            let values: Vec<String> = tunable.values.iter().map(i64::to_string).collect();
            text += &format!("// tune: {} = {}\n", tunable.name, values.join(", "));
        }
        let tokens = tokens::code(self.device_code.as_bytes());
        let kernel =
            items(&tokens).into_iter().rfind(|it| it.iter().any(|it| it.is("__global__")))?;
        let replacement = Edit { range: span(kernel), text: code.trim().to_owned() };
        Some(self.without_replaced_helpers(text + &edited(&self.device_code, vec![replacement])))
    }

    /// A rewrite may bring its own version of a helper, which then inherits the name, and may leave a constant unused.
    fn without_replaced_helpers(&self, mut code: String) -> String {
        let tokens = tokens::code(self.device_code.as_bytes());
        let helpers =
            items(&tokens).into_iter().filter(|it| !it.iter().any(|it| it.is("__global__")));
        let mentions = |code: &str, name: &str| {
            tokens::words(&tokens::code(code.as_bytes())).filter(|it| *it == name).count()
        };
        let mut removed = Vec::new();
        // Later helpers call earlier ones.
        for name in helpers.filter_map(function_name).rev().filter(|it| *it != "operator") {
            if mentions(&code, name) == 1
                && let Some(range) = function_with_comment(&code, name)
            {
                code.replace_range(range, "");
                removed.push(name);
            }
        }
        // A launch line, which is a comment, may be a constant's only use.
        for line in self.device_code.lines() {
            let name = line.strip_prefix("constexpr int ").and_then(|it| it.split(' ').next());
            if name.is_some_and(|name| code.matches(name).count() == 1) {
                code = code.replacen(&format!("{line}\n"), "", 1);
            }
        }
        removed.into_iter().fold(code, |code, name| renamed(&code, &format!("{name}2"), name))
    }

    /// To the rewrite, this candidate's launch is the old one, and its appended arguments are parameters.
    fn translated(&self, expression: &str) -> String {
        let (tokens, mut edits) = (tokens::code(expression.as_bytes()), Vec::new());
        for (at, token) in tokens.iter().enumerate() {
            let sizes = match token.text {
                "old_grid" => &self.launch.grid[..],
                "old_block" => &self.launch.block[..],
                _ => &[],
            };
            let axis = tokens.get(at + 2).and_then(|axis| "xyz".find(axis.text));
            if let Some(axis) = axis.filter(|_| !sizes.is_empty()) {
                let text = sizes.get(axis).map_or("1".into(), |size| operand(size));
                edits.push(Edit { range: span(&tokens[at..at + 3]), text });
            } else if let Some(arg) = self.launch.args.iter().find(|arg| token.is(&arg.name)) {
                edits.push(Edit { range: token.start..token.end, text: operand(&arg.value) });
            }
        }
        edited(expression, edits)
    }
}

fn comment_lines(launch: &DeclaredLaunch, conditions: &[String]) -> String {
    let mut lines: Vec<String> = conditions.iter().map(|it| format!("when: {it}")).collect();
    for (key, sizes) in [("grid", &launch.grid), ("block", &launch.block)] {
        lines.extend((!sizes.is_empty()).then(|| format!("{key}: {}", sizes.join(", "))));
    }
    lines.extend(launch.shared.iter().map(|bytes| format!("shared: {bytes}")));
    lines.extend(
        launch.args.iter().map(|it| format!("arg: {} {} = {}", it.type_text, it.name, it.value)),
    );
    lines.extend(launch.zeroed.iter().map(|(pointer, count)| format!("zero: {pointer}, {count}")));
    lines.iter().map(|line| format!("// {line}\n")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_helper_that_the_rewrite_replaces_goes() {
        let helpers = |n: &str| {
            format!(
                "\n// Of a warp.\n__device__ int warp{n}() {{}}\n\n__device__ int block{n}() {{ warp{n}(); }}\n\n__global__ void k() {{ block{n}(); }}"
            )
        };
        let base =
            Base::of(&format!("constexpr int T = 1;\nconstexpr int U = T;\n{}", helpers("")))
                .unwrap();
        let composed = base.then(&helpers("2")).unwrap();
        assert_eq!(composed, format!("constexpr int T = 1;\n{}", helpers("")));
    }

    #[test]
    fn the_rewrites_old_launch_is_the_candidates() {
        let base = "// when: n > 8\n// grid: n / T\n// block: T\n// arg: int m = old_grid.x\n// tune: T = 32, 64\n\
            constexpr int T = 32;\n__global__ void k(int n, int m) { first; }\n";
        let rewrite = "// grid: old_grid.x / R, old_grid.y + m\n// tune: R = 2, 4\nconstexpr int R = 2;\n\
            __global__ void k(int n, int m) { second; }\n";
        assert_eq!(
            Base::of(base).unwrap().then(rewrite).unwrap(),
            "// when: n > 8\n// grid: (n / T) / R, 1 + old_grid.x\n// block: T\n// arg: int m = old_grid.x\n\
             // tune: R = 2, 4\nconstexpr int T = 32;\nconstexpr int R = 2;\n__global__ void k(int n, int m) { second; }\n"
        );
    }
}
