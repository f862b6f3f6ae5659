//! The text of `-passes=`, as a tree whose passes can be deleted.

/// LLVM's own pipelines nest five deep.
const MAX_DEPTH: usize = 64;

#[derive(Debug, Clone, PartialEq)]
pub struct PassTree(Vec<Node>);

#[derive(Debug, Clone, PartialEq)]
enum Node {
    Pass(String),
    Adaptor(String, Vec<Node>),
}

impl PassTree {
    /// Returns `None` for unbalanced text.
    pub fn parse(text: &str) -> Option<Self> {
        let mut rest = text.trim();
        let nodes = parse_list(&mut rest, 0)?;
        rest.is_empty().then_some(Self(nodes))
    }

    /// Every pass with its parameters, in order.
    pub fn passes(&self) -> Vec<&str> {
        fn collect<'a>(nodes: &'a [Node], passes: &mut Vec<&'a str>) {
            for node in nodes {
                match node {
                    Node::Pass(text) => passes.push(text),
                    Node::Adaptor(_, inner) => collect(inner, passes),
                }
            }
        }
        let mut passes = Vec::new();
        collect(&self.0, &mut passes);
        passes
    }

    /// The pipeline with only these of [`Self::passes`]. Empty adaptors go too: LLVM rejects them.
    pub fn keeping(&self, kept: &[usize]) -> String {
        let mut places = 0..;
        print(&self.0, &mut |pass| places.next().filter(|at| kept.contains(at)).map(|_| pass))
    }

    pub(super) fn respelled(&self, spell: fn(&str) -> &str) -> String {
        print(&self.0, &mut |pass| Some(spell(pass)))
    }
}

fn print(nodes: &[Node], spell: &mut dyn FnMut(&str) -> Option<&str>) -> String {
    let part = |node: &Node| match node {
        Node::Pass(text) => spell(text).map(str::to_owned),
        Node::Adaptor(head, inner) => {
            Some(print(inner, spell)).filter(|it| !it.is_empty()).map(|it| format!("{head}({it})"))
        }
    };
    nodes.iter().filter_map(part).collect::<Vec<_>>().join(",")
}

/// `licm<allowspeculation>` gives `licm`.
pub fn without_parameters(pass: &str) -> &str {
    pass.split_once('<').map_or(pass, |(name, _)| name)
}

fn parse_list(rest: &mut &str, depth: usize) -> Option<Vec<Node>> {
    if depth > MAX_DEPTH {
        return None;
    }
    let mut nodes = Vec::new();
    loop {
        let (head, tail) = rest.split_at(end_of_name(rest));
        *rest = tail;
        if let Some(inner) = rest.strip_prefix('(') {
            *rest = inner;
            nodes.push(Node::Adaptor(head.to_owned(), parse_list(rest, depth + 1)?));
            *rest = rest.strip_prefix(')')?;
        } else if !head.is_empty() {
            nodes.push(Node::Pass(head.to_owned()));
        }
        match rest.strip_prefix(',') {
            Some(tail) => *rest = tail,
            None => return Some(nodes),
        }
    }
}

fn end_of_name(text: &str) -> usize {
    let mut open_angles = 0usize;
    text.find(|c| {
        match c {
            '<' => open_angles += 1,
            '>' => open_angles = open_angles.saturating_sub(1),
            _ => {}
        }
        open_angles == 0 && matches!(c, ',' | '(' | ')')
    })
    .unwrap_or(text.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str =
        "globalopt,cgscc(devirt<4>(inline,function<eager-inv;no-rerun>(gvn<>,loop-mssa(licm))))";

    #[test]
    fn keeping_everything_gives_the_text_back() {
        let tree = PassTree::parse(TEXT).unwrap();
        assert_eq!(tree.passes(), ["globalopt", "inline", "gvn<>", "licm"]);
        assert_eq!(tree.keeping(&[0, 1, 2, 3]), TEXT);
    }

    #[test]
    fn emptied_adaptors_are_pruned() {
        let tree = PassTree::parse(TEXT).unwrap();
        assert_eq!(tree.keeping(&[0, 1]), "globalopt,cgscc(devirt<4>(inline))");
        assert_eq!(tree.keeping(&[]), "");
        // LLVM 19 prints `function()` for AMDGPU and cannot read it.
        assert_eq!(PassTree::parse("function(),dce").unwrap().keeping(&[0]), "dce");
    }

    #[test]
    fn unbalanced_or_bottomless_text_is_refused() {
        for text in ["function(dce", "dce)", &"loop(".repeat(100_000)] {
            assert_eq!(PassTree::parse(text), None);
        }
    }
}
