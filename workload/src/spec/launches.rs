//! A spec of several launches. Each `[[launch]]` becomes a whole spec, with what it leaves out taken
//! from the top of the file.

use super::Spec;

impl Spec {
    /// Each as a spec of one launch.
    #[doc(hidden)]
    pub fn launches(&self) -> &[Self] {
        if self.launches.is_empty() { std::slice::from_ref(self) } else { &self.launches }
    }

    #[doc(hidden)]
    pub fn launches_mut(&mut self) -> &mut [Self] {
        if self.launches.is_empty() { std::slice::from_mut(self) } else { &mut self.launches }
    }

    pub(super) fn pass_down_to_launches(&mut self) -> Result<(), String> {
        let mut launches = std::mem::take(&mut self.launches);
        for launch in &mut launches {
            let has_outer_keys = !launch.launches.is_empty()
                || !launch.sizes.is_empty()
                || !launch.assumed().is_empty()
                || launch._format.is_some();
            if has_outer_keys {
                return Err("`format`, `sizes`, `assume` and `launch` belong at the top, before any [[launch]]".into());
            }
            launch.inherit(self);
        }
        if let Some(first) = launches.first() {
            let top = std::mem::replace(&mut self.kernel, first.kernel.clone());
            let is_unlaunched = !top.is_empty() && launches.iter().all(|it| it.kernel != top);
            self.unlaunched_kernel = is_unlaunched.then_some(top);
        }
        self.launches = launches;
        Ok(())
    }

    fn inherit(&mut self, top: &Self) {
        self.path = top.path.clone();
        if self.kernel.is_empty() {
            self.kernel = top.kernel.clone();
        }
        for (own, sizes) in [(&mut self.grid, &top.grid), (&mut self.block, &top.block)] {
            if own.is_empty() {
                own.clone_from(sizes);
            }
        }
        self.shared = self.shared.take().or_else(|| top.shared.clone());
        self.shared_args = top.args.clone();
        for (name, value) in &top.constants {
            self.constants.entry(name.clone()).or_insert_with(|| value.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    fn parse(text: &str) -> Result<Spec, String> {
        Spec::parse(Path::new("k.toml"), text.to_owned()).map_err(|error| error.to_string())
    }

    #[test]
    fn a_launch_takes_what_it_lacks_from_the_top_and_follows_each_size() {
        let text = "kernel = 'a'\nsizes = [{ n = 5 }]\nargs = { n = 1, m = 'n + 1' }
            [[launch]]\n[[launch]]\nkernel = 'b'\nargs.n = 2";
        let spec = parse(text).unwrap();
        let read = |spec: Spec| {
            Vec::from_iter(spec.launches().iter().map(|it| (it.kernel.clone(), it.evaluate("m"))))
        };
        let sizes: Vec<_> = spec.at_each_size().map(read).collect();
        assert_eq!(sizes[0], [("a".into(), Some(2)), ("b".into(), Some(3))]);
        assert_eq!(sizes[1], [("a".into(), Some(6)), ("b".into(), Some(6))]);

        assert_eq!(spec.unlaunched_kernel, None);
        let overridden = parse("kernel = 'a'\n[[launch]]\nkernel = 'b'").unwrap();
        assert_eq!(overridden.unlaunched_kernel.as_deref(), Some("a"));

        assert!(parse("[[launch]]\ngrid = [1]").unwrap_err().contains("needs a `kernel`"));
        assert!(
            parse("[[launch]]\nkernel = 'a'\nassume = 'n'").unwrap_err().contains("at the top")
        );
        let misspelt = "kernel = 'a'\nsizes = [{ x = 5 }]\n[[launch]]\nargs.n = 1";
        assert!(parse(misspelt).unwrap_err().contains("`x`"));
    }
}
