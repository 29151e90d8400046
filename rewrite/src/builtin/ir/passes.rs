//! A kernel that is launched after another, which leaves it partial results in scratch memory.

use super::{Body, Expr, Kernel, Stmt, Var};

#[derive(Clone)]
pub(crate) struct FirstPass {
    pub name: String,
    pub body: Vec<Stmt>,
    /// Its block is the second pass's.
    pub grid: [Expr; 3],
    /// Pointers that both passes get, each to `length` elements.
    pub scratch: Vec<Var>,
    pub length: Expr,
}

impl FirstPass {
    /// The lines of the plan, and the two definitions. Each kernel takes only the parameters that it uses.
    pub(super) fn plan(&self, kernel: &Kernel) -> (Vec<String>, String) {
        let mut lines = Vec::from_iter(kernel.condition_line());
        for array in &self.scratch {
            lines.push(format!("scratch: {} {}[{}]", array.specifiers, array.name, self.length));
        }
        let passes = [
            (&self.name, &self.grid, &self.body),
            (&kernel.setting.name, &kernel.grid, &kernel.body),
        ];
        let mut definitions = Vec::new();
        for (name, [x, y, _], body) in passes {
            let own = kernel.setting.parameters.iter().filter(|it| body.mentions(it));
            let used: Vec<&Var> = own.chain(&self.scratch).collect();
            let list = |spell: fn(&Var) -> String| {
                Vec::from_iter(used.iter().map(|it| spell(it))).join(", ")
            };
            let grid = if *name == self.name { format!("dim3({x}, {y})") } else { x.to_string() };
            let (block, arguments) = (&kernel.block[0], list(|it| it.name.clone()));
            lines.push(format!("launch: {name}<<<{grid}, {block}>>>({arguments})"));
            let head = format!("__global__ void {name}({}", list(|it| it.declaration()));
            definitions.push(kernel.definition(head, body));
        }
        (lines, definitions.join("\n"))
    }
}
