//! A kernel that takes the place of several launches.

use std::collections::BTreeMap;

use super::kernel::Text;
use super::{Expr, Kernel, Setting, Stmt, Var};
use crate::source::scoped::joined_name;

/// A parameter of the fused kernel, with the kernel and the position that it comes from.
pub(crate) struct Inherited {
    pub var: Var,
    pub part: usize,
    pub position: usize,
}

#[derive(Clone)]
pub(super) struct Fusion {
    replaced: Vec<String>,
    /// For each parameter, as in `clip.n`.
    arguments: Vec<String>,
}

impl Kernel {
    pub(crate) fn fused(parts: &[&Self], parameters: Vec<Inherited>, body: Vec<Stmt>) -> Self {
        let replaced: Vec<String> = parts.iter().map(|it| it.setting.name.clone()).collect();
        let name = parts[0].clone().global_name(&joined_name(&replaced));
        let mut setting = Setting::clone(&parts[0].setting);
        let (mut list, mut name_offsets, mut arguments) =
            (String::new(), BTreeMap::new(), Vec::new());
        (setting.parameters, setting.recorded.args) = (Vec::new(), Vec::new());
        for Inherited { var, part, position } in parameters {
            let old = &parts[part].setting;
            list += &format!(
                "{}{}{}",
                if list.is_empty() { "" } else { ", " },
                var.specifiers,
                var.prefix
            );
            name_offsets.insert(var.clone(), list.len());
            list += &format!("{}{}", var.name, var.suffix);
            arguments.push(format!("{}.{}", old.name, old.parameters[position].name));
            setting.recorded.args.extend(old.recorded.args.get(position).cloned());
            setting.words.insert(var.name.clone());
            setting.parameters.push(var);
        }
        setting.words.extend(parts.iter().flat_map(|it| it.setting.words.iter().cloned()));
        let head = format!("__global__ void {name}(");
        setting.text =
            Text { head, launch_bounds: None, parameters: list, name_offsets, ..setting.text };
        (setting.name, setting.fusion) = (name, Some(Fusion { replaced, arguments }));
        let mut kernel = Self::new(setting, body);
        parts.iter().flat_map(|it| &it.assumptions).for_each(|it| kernel.assume(it.clone()));
        kernel
    }
}

impl Fusion {
    pub(super) fn launch_lines(&self, kernel: &Kernel) -> Vec<String> {
        let mut grid = kernel.grid[0].clone();
        grid.replace(&mut |node| {
            let position =
                kernel.setting.parameters.iter().position(|it| Some(it) == node.as_var())?;
            Some(Expr::literal(&self.arguments[position], &node.ty))
        });
        let sizes = match kernel.has_old_block() {
            true => "old_grid, old_block".to_owned(),
            false => format!("{grid}, {}", kernel.block[0]),
        };
        let (name, arguments) = (&kernel.setting.name, self.arguments.join(", "));
        vec![
            format!("replaces: {}", self.replaced.join(", ")),
            format!("launch: {name}<<<{sizes}>>>({arguments})"),
        ]
    }
}
