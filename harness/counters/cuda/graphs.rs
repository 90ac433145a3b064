//! What a graph does each time it is launched. A launch makes no driver call for its nodes, and the
//! graph may be gone by then, so the nodes are read when it is instantiated.

use crate::calls::{with, Action, Parameters};
use crate::gpus::driver;
use crate::{copies, lock};
use cudarc::driver::sys::{
    CUgraph, CUgraphNode, CUgraphNodeType as NodeType, CUDA_MEMCPY3D, CUDA_MEM_ALLOC_NODE_PARAMS,
};
use std::collections::BTreeMap;
use std::mem::MaybeUninit;
use std::ptr::{addr_of, from_mut, null_mut};
use std::sync::Mutex;
use zeroalloc_harness::protocol::{Failure, Memory};

const UNREAD: [Action; 2] = [Action::UnreadAllocation, Action::UnreadCopy];

/// By executable graph.
static LAUNCHES: Mutex<BTreeMap<usize, Vec<Action>>> = Mutex::new(BTreeMap::new());

pub fn read(function: &str, of: &Parameters) -> Vec<Action> {
    // Every form of each function starts with the same parameters.
    let (executable, graph) = match function {
        "cuGraphLaunch" => {
            let executable = with!(of, cuGraphLaunch_params, |it| it.hGraph as usize);
            return lock(&LAUNCHES).get(&executable).cloned().unwrap_or(UNREAD.to_vec());
        }
        "cuGraphExecMemcpyNodeSetParams"
        | "cuGraphExecNodeSetParams"
        | "cuGraphExecChildGraphNodeSetParams" => {
            let executable = with!(of, cuGraphExecDestroy_params, |it| it.hGraphExec as usize);
            let copies = |actions: &&mut Vec<Action>| {
                actions.iter().any(|action| matches!(action, Action::Copy { .. }))
            };
            if let Some(actions) = lock(&LAUNCHES).get_mut(&executable).filter(copies) {
                actions.retain(|action| !matches!(action, Action::Copy { .. }));
                actions.push(Action::UnreadCopy);
            }
            return Vec::new();
        }
        "cuGraphExecUpdate" | "cuGraphExecUpdate_v2" => {
            with!(of, cuGraphExecUpdate_v2_params, |it| (it.hGraphExec, it.hGraph))
        }
        _ if function.starts_with("cuGraphInstantiate") => {
            with!(of, cuGraphInstantiateWithFlags_params, |it| (*it.phGraphExec, it.hGraph))
        }
        _ => return Vec::new(),
    };
    let mut actions = crate::guarded(|| actions_of(graph)).unwrap_or(UNREAD.to_vec());
    // Nodes are listed in no particular order.
    actions.sort_by_key(|action| matches!(action, Action::Free { .. }));
    lock(&LAUNCHES).insert(executable as usize, actions);
    Vec::new()
}

fn actions_of(graph: CUgraph) -> Result<Vec<Action>, Failure> {
    let mut count = 0;
    driver!(cuGraphGetNodes(graph, null_mut(), &mut count))?;
    let mut nodes = vec![null_mut(); count];
    if count > 0 {
        driver!(cuGraphGetNodes(graph, nodes.as_mut_ptr(), &mut count))?;
    }
    Ok(nodes.into_iter().map(actions_of_node).collect::<Result<Vec<_>, _>>()?.concat())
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
        actions_of(child)?
    } else if is(NodeType::CU_GRAPH_NODE_TYPE_CONDITIONAL) {
        // Its body may copy any number of times, and may not allocate.
        vec![Action::UnreadCopy]
    } else {
        Vec::new()
    })
}
