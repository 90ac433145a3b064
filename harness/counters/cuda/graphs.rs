//! What a graph does each time it is launched. A launch makes no driver call for its nodes, and the
//! graph may be gone by then, so the nodes are read when it is instantiated. These queries are the
//! only driver calls that the probe makes inside a callback.

use crate::calls::{with, Action, Parameters};
use crate::driver::driver;
use crate::{copies, lock};
use cudarc::driver::sys::{
    CUgraph, CUgraphExec, CUgraphNode, CUgraphNodeType as NodeType, CUDA_MEMCPY3D, CUDA_MEM_ALLOC_NODE_PARAMS,
};
use std::collections::{BTreeMap, BTreeSet};
use std::mem::MaybeUninit;
use std::ptr::{addr_of, from_mut, null_mut};
use std::sync::Mutex;
use zeroalloc_harness::protocol::{Failure, Memory};

const UNREAD: [Action; 2] = [Action::UnreadAllocation, Action::UnreadCopy];

/// By handle.
static EXECUTABLES: Mutex<BTreeMap<usize, Executable>> = Mutex::new(BTreeMap::new());

/// An action, and the handle of the node that makes it.
type NodeAction = (usize, Action);

struct Executable {
    actions: Vec<NodeAction>,
    /// The copy nodes of the graph that it was made from. Only those can be named to turn a copy off,
    /// even after an update from another graph.
    copy_nodes: BTreeSet<usize>,
    disabled_copies: BTreeSet<usize>,
}

impl Executable {
    fn new(graph: CUgraph) -> Self {
        let actions = ordered_actions(graph);
        let copy_nodes =
            actions.iter().filter(|(_, action)| is_copy(action)).map(|&(node, _)| node).collect();
        Self { actions, copy_nodes, disabled_copies: BTreeSet::new() }
    }

    fn launch(&self) -> Vec<Action> {
        let enabled = self.actions.iter().filter(|(node, _)| !self.disabled_copies.contains(node));
        let mut actions = Vec::from_iter(enabled.map(|&(_, action)| action));
        let knows_every_disabled_copy = actions.len() + self.disabled_copies.len() == self.actions.len();
        actions.extend((!knows_every_disabled_copy).then_some(Action::UnreadCopy));
        actions
    }

    fn set_enabled(&mut self, node: usize, is_enabled: bool) {
        if is_enabled {
            self.disabled_copies.remove(&node);
        } else if self.copy_nodes.contains(&node) {
            self.disabled_copies.insert(node);
        }
    }

    fn forget_sizes_of_copies(&mut self) {
        for (_, action) in self.actions.iter_mut().filter(|(_, action)| is_copy(action)) {
            *action = Action::UnreadCopy;
        }
    }
}

fn is_copy(action: &Action) -> bool {
    matches!(action, Action::Copy { .. })
}

fn edit(executable: CUgraphExec, change: impl FnOnce(&mut Executable)) {
    lock(&EXECUTABLES).entry(executable as usize).and_modify(change);
}

pub fn read(function: &str, of: &Parameters) -> Vec<Action> {
    // Every form of each function starts with the same parameters.
    match function {
        "cuGraphLaunch" => {
            let executable = with!(of, cuGraphLaunch_params, |it| it.hGraph as usize);
            return lock(&EXECUTABLES).get(&executable).map_or(UNREAD.to_vec(), Executable::launch);
        }
        "cuGraphExecMemcpyNodeSetParams"
        | "cuGraphExecNodeSetParams"
        | "cuGraphExecChildGraphNodeSetParams" => {
            edit(
                with!(of, cuGraphExecDestroy_params, |it| it.hGraphExec),
                Executable::forget_sizes_of_copies,
            );
        }
        "cuGraphNodeSetEnabled" => {
            let (executable, node, is_enabled) =
                with!(of, cuGraphNodeSetEnabled_params, |it| (it.hGraphExec, it.hNode, it.isEnabled != 0));
            edit(executable, |executable| executable.set_enabled(node as usize, is_enabled));
        }
        "cuGraphExecUpdate" | "cuGraphExecUpdate_v2" => {
            let (executable, graph) = with!(of, cuGraphExecUpdate_v2_params, |it| (it.hGraphExec, it.hGraph));
            let actions = ordered_actions(graph);
            edit(executable, |executable| executable.actions = actions);
        }
        _ if function.starts_with("cuGraphInstantiate") => {
            let (handle, graph) =
                with!(of, cuGraphInstantiateWithFlags_params, |it| (*it.phGraphExec, it.hGraph));
            let executable = Executable::new(graph);
            lock(&EXECUTABLES).insert(handle as usize, executable);
        }
        _ => {}
    }
    Vec::new()
}

/// Allocations come first and frees last, because the driver lists nodes in no particular order.
fn ordered_actions(graph: CUgraph) -> Vec<NodeAction> {
    let unread = |_| UNREAD.map(|action| (0, action)).to_vec();
    let mut actions = crate::guarded(|| actions_of(graph)).unwrap_or_else(unread);
    actions.sort_by_key(|(_, action)| match action {
        Action::Allocate { .. } => 0,
        Action::Free { .. } => 2,
        _ => 1,
    });
    actions
}

fn actions_of(graph: CUgraph) -> Result<Vec<NodeAction>, Failure> {
    let mut count = 0;
    driver!(cuGraphGetNodes(graph, null_mut(), &mut count))?;
    let mut nodes = vec![null_mut(); count];
    if count > 0 {
        driver!(cuGraphGetNodes(graph, nodes.as_mut_ptr(), &mut count))?;
    }
    let mut actions = Vec::new();
    for node in nodes {
        actions.extend(actions_of_node(node)?.into_iter().map(|action| (node as usize, action)));
    }
    Ok(actions)
}

fn actions_of_node(node: CUgraphNode) -> Result<Vec<Action>, Failure> {
    // A number, because a later driver has more types.
    let mut kind = 0u32;
    driver!(cuGraphNodeGetType(node, from_mut(&mut kind).cast()))?;
    let is = |known: NodeType| kind == known as u32;
    Ok(if is(NodeType::CU_GRAPH_NODE_TYPE_MEM_ALLOC) {
        let mut request = MaybeUninit::<CUDA_MEM_ALLOC_NODE_PARAMS>::zeroed();
        driver!(cuGraphMemAllocNodeGetParams(node, request.as_mut_ptr()))?;
        // SAFETY: both fields are plain numbers, and were zeroed before the driver filled them.
        let (block, bytes) =
            unsafe { (*addr_of!((*request.as_ptr()).dptr), *addr_of!((*request.as_ptr()).bytesize)) };
        vec![Action::Allocate { memory: Memory::Graph, block, bytes: bytes as u64, gpu: None }]
    } else if is(NodeType::CU_GRAPH_NODE_TYPE_MEM_FREE) {
        let mut block = 0;
        driver!(cuGraphMemFreeNodeGetParams(node, &mut block))?;
        vec![Action::Free { block }]
    } else if is(NodeType::CU_GRAPH_NODE_TYPE_MEMCPY) {
        let mut shape = MaybeUninit::<CUDA_MEMCPY3D>::zeroed();
        driver!(cuGraphMemcpyNodeGetParams(node, shape.as_mut_ptr()))?;
        // SAFETY: the driver has filled it.
        vec![copies::of_box(unsafe { shape.assume_init_ref() })]
    } else if is(NodeType::CU_GRAPH_NODE_TYPE_GRAPH) {
        let mut child = null_mut();
        driver!(cuGraphChildGraphNodeGetGraph(node, &mut child))?;
        actions_of(child)?.into_iter().map(|(_, action)| action).collect()
    } else if is(NodeType::CU_GRAPH_NODE_TYPE_CONDITIONAL) {
        // Its body may copy any number of times, and may not allocate.
        vec![Action::UnreadCopy]
    } else {
        Vec::new()
    })
}
