//! The preconditions that `--assume` and a spec state.

use std::cell::LazyCell;

use warpsmith_bench::Promise;
use warpsmith_error::Error;
use warpsmith_rewrite::{Precondition, mentions};
use warpsmith_workload::Spec;

use crate::context::Context;
use crate::precondition::Assumed;
use crate::project::Project;

impl Project {
    /// Takes the spec's preconditions, and those `given`.
    #[doc(hidden)]
    pub fn assume(&mut self, context: &Context<'_>, given: &[String]) -> Result<(), Error> {
        let parameters: Vec<String> = self.parameter_names().into_values().flatten().collect();
        let is_parameter =
            |name: &String| parameters.iter().any(|it| Some(&**it) == name.split('.').next());
        // Preprocessing takes a while, and most conditions name no macro.
        let macros = LazyCell::new(|| {
            context
                .compiler
                .macros(&self.compilable(context, &self.build.sources))
                .unwrap_or_default()
        });
        let read = |text: &String| {
            let unusable = |why: String| Error::Usage(format!("cannot assume `{text}`: {why}"));
            let mut condition = Precondition::parse(text).map_err(|why| unusable(why.0))?;
            let is_about_launches = condition.names.iter().any(is_parameter);
            for name in condition.names.clone().iter().filter(|name| !is_parameter(name)) {
                let whole = name.split('.').next().unwrap_or(name);
                if !self.build.sources.files.values().any(|source| mentions(source, whole)) {
                    return Err(unusable(format!("the program has nothing called {whole}")));
                }
                if is_about_launches
                    && let Some(value) =
                        macros.get(name).and_then(|text| warpsmith_syntax::integer(text).ok())
                {
                    condition.fix(name, value);
                }
            }
            Ok(Assumed(condition))
        };
        let texts = self.spec.iter().flat_map(Spec::assumed).chain(given);
        self.assumed = texts.map(read).collect::<Result<_, _>>()?;
        Ok(())
    }

    /// As they are listed with a pass.
    #[doc(hidden)]
    pub fn stated_assumptions(&self) -> impl Iterator<Item = String> {
        self.assumed.iter().map(|it| format!("{}, as you stated", it.text()))
    }

    /// False if a build with these constants breaks a condition that is only about them.
    pub(crate) fn admits(&self, constants: &[(String, i64)]) -> bool {
        let value = |name: &String| {
            constants.iter().find(|(own, _)| own == name).map(|(_, value)| *value as f64)
        };
        self.assumed.iter().all(|it| {
            it.names()
                .iter()
                .map(value)
                .collect::<Option<Vec<_>>>()
                .is_none_or(|values| it.holds(&values))
        })
    }
}
