//! Decides which plugin, theme or drop-in a PHP file belongs to.

use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use super::label::label;

/// The label of WordPress itself.
pub const CORE: &str = "core";
/// The most entries read from one folder while looking for symbolic links.
const MAX_ENTRIES: usize = 2000;

/// Where a site keeps its code.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    /// `ABSPATH`.
    pub root: PathBuf,
    /// `WP_CONTENT_DIR`.
    pub content: PathBuf,
    /// `WP_PLUGIN_DIR`.
    pub plugins: PathBuf,
    /// `WPMU_PLUGIN_DIR`.
    pub must_use: PathBuf,
    /// Every registered theme folder.
    pub themes: Vec<PathBuf>,
}

impl Layout {
    /// Whether this is `earlier`, with perhaps more theme folders registered.
    pub fn extends(&self, earlier: &Self) -> bool {
        [&self.root, &self.content, &self.plugins, &self.must_use]
            == [&earlier.root, &earlier.content, &earlier.plugins, &earlier.must_use]
            && self.themes.starts_with(&earlier.themes)
    }
}

/// Whose file it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Owner {
    /// This cache's drop-in, which only forwards.
    DropIn,
    /// WordPress itself: it answers for a call only when no component asked it to make one.
    Core,
    /// Code in no folder that WordPress loads from, such as a shared library.
    Unknown,
    /// A plugin, must-use plugin, theme or another drop-in, by its label.
    Component(String),
}

#[derive(Debug)]
enum Rule {
    /// The path and everything below it.
    Whole(Owner),
    /// Each entry is a component of this kind.
    Folder(&'static str),
    /// The PHP files directly inside are core's.
    CoreFiles,
    /// The PHP files directly inside are drop-ins.
    DropInFiles,
}

/// A layout with its symbolic links resolved, as PHP resolves them when it names a file.
#[derive(Debug)]
pub struct Owners {
    /// Longest path first, so that the innermost folder wins.
    rules: Vec<(Vec<u8>, Rule)>,
}

impl Owners {
    /// Reads the layout's folders.
    pub fn new(layout: &Layout) -> Self {
        let mut owners = Self { rules: Vec::new() };
        owners.add(&layout.root.join("wp-includes"), Rule::Whole(Owner::Core));
        owners.add(&layout.root.join("wp-admin"), Rule::Whole(Owner::Core));
        owners.add(&layout.root, Rule::CoreFiles);
        owners.add(&layout.content, Rule::DropInFiles);
        owners.add_folder(&layout.plugins, "plugin");
        owners.add_folder(&layout.must_use, "mu-plugin");
        for themes in &layout.themes {
            owners.add_folder(themes, "theme");
        }
        owners.rules.sort_by_key(|(path, _)| std::cmp::Reverse(path.len()));
        owners
    }

    fn add(&mut self, path: &Path, rule: Rule) {
        if let Ok(real) = fs::canonicalize(path) {
            self.rules.push((real.into_os_string().into_vec(), rule));
        }
    }

    fn add_folder(&mut self, folder: &Path, kind: &'static str) {
        self.add(folder, Rule::Folder(kind));
        for entry in fs::read_dir(folder).into_iter().flatten().take(MAX_ENTRIES).flatten() {
            if entry.file_type().is_ok_and(|file| file.is_symlink()) {
                self.add(&entry.path(), Rule::Whole(component(kind, entry.file_name().as_bytes())));
            }
        }
    }

    /// The owner of a file, named as the engine names it.
    pub fn of(&self, file: &[u8]) -> Owner {
        let file = without_eval(file);
        // Wherever it is: the drop-in may be a link into the plugin, or be loaded by another.
        if file.ends_with(b"/object-cache.php") {
            return Owner::DropIn;
        }
        self.rules
            .iter()
            .find_map(|(path, rule)| apply(rule, file.strip_prefix(path.as_slice())?))
            .unwrap_or(Owner::Unknown)
    }
}

fn apply(rule: &Rule, rest: &[u8]) -> Option<Owner> {
    let below = rest.strip_prefix(b"/");
    let direct = below.filter(|name| !name.contains(&b'/'));
    match rule {
        Rule::Whole(owner) => (rest.is_empty() || below.is_some()).then(|| owner.clone()),
        Rule::Folder(kind) => Some(component(kind, below?.split(|&byte| byte == b'/').next()?)),
        Rule::CoreFiles => direct.filter(|name| is_core_script(name)).map(|_| Owner::Core),
        Rule::DropInFiles => direct.map(|name| Owner::Component(label(&[b"drop-in:", name].concat()))),
    }
}

fn is_core_script(name: &[u8]) -> bool {
    name.starts_with(b"wp-") || name == b"index.php" || name == b"xmlrpc.php"
}

fn component(kind: &str, entry: &[u8]) -> Owner {
    let slug = entry.strip_suffix(b".php").unwrap_or(entry);
    Owner::Component(label(&[kind.as_bytes(), b":", slug].concat()))
}

/// Evaluated code is named `file.php(12) : eval()'d code`, and belongs to that file.
fn without_eval(mut file: &[u8]) -> &[u8] {
    while let Some(rest) = file.strip_suffix(b") : eval()'d code") {
        file = &rest[..rest.iter().rposition(|&byte| byte == b'(').unwrap_or(0)];
    }
    file
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn names_the_owner_of_each_kind_of_file() {
        let temp = tempfile::tempdir().unwrap();
        let base = temp.path().canonicalize().unwrap();
        for folder in ["wp/wp-includes", "app/plugins/cache", "app/mu-plugins", "app/themes", "src/shop"] {
            fs::create_dir_all(base.join(folder)).unwrap();
        }
        fs::write(base.join("src/loader.php"), "").unwrap();
        symlink(base.join("app"), base.join("wp/wp-content")).unwrap();
        symlink(base.join("src/shop"), base.join("app/plugins/linked")).unwrap();
        symlink(base.join("src/loader.php"), base.join("app/mu-plugins/early.php")).unwrap();
        symlink(base.join("gone"), base.join("app/themes/dangling")).unwrap();
        let content = base.join("wp/wp-content");
        let owners = Owners::new(&Layout {
            root: base.join("wp/"),
            plugins: content.join("plugins"),
            must_use: content.join("mu-plugins"),
            themes: vec![content.join("themes")],
            content,
        });
        let named = |name: &str| Owner::Component(name.into());

        for (file, owner) in [
            ("wp/wp-includes/option.php", Owner::Core),
            ("wp/wp-settings.php", Owner::Core),
            ("wp/custom.php", Owner::Unknown),
            ("app/plugins/cache/object-cache.php", Owner::DropIn),
            ("app/plugins/cache/src/Rest.php", named("plugin:cache")),
            ("app/plugins/hello.php", named("plugin:hello")),
            ("app/plugins/hello.php(3) : eval()'d code(1) : eval()'d code", named("plugin:hello")),
            ("app/plugins-old/hello/hello.php", Owner::Unknown),
            ("app/mu-plugins/host/boot.php", named("mu-plugin:host")),
            ("app/themes/dark/parts/header.php", named("theme:dark")),
            ("app/advanced-cache.php", named("drop-in:advanced-cache.php")),
            ("src/shop/inc/cart.php", named("plugin:linked")),
            ("src/shopping/cart.php", Owner::Unknown),
            ("src/loader.php", named("mu-plugin:early")),
        ] {
            assert_eq!(owners.of(base.join(file).as_os_str().as_bytes()), owner, "{file}");
        }
    }
}
