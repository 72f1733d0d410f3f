"""HotSpot's block model: a node for each block of each layer."""

import numpy as np

from cosim.thermal.circuit import Circuit
from cosim.thermal.floorplan import corners, meetings
from cosim.thermal.rim import build_rim
from cosim.thermal.rules import Rules
from cosim.thermal.sparse import Links
from cosim.thermal.stack import TOUCHING_M, Stack


def build_block_circuit(stack: Stack, rules: Rules) -> Circuit:
    layers, package, rim = stack.all_layers, stack.package, build_rim(stack, rules)
    low_m, high_m = corners(layers[0].blocks)
    size_m = high_m - low_m
    area_m2 = size_m.prod(axis=0)
    node = np.arange(len(layers) * len(area_m2)).reshape(len(layers), -1)
    links = Links(node.size + stack.rim_nodes)

    thickness_m = np.array([[layer.thickness_m] for layer in layers])
    conductivity = np.array([[layer.material.conductivity_w_mk] for layer in layers])
    sheet_w_k = conductivity * thickness_m * [[layer.lateral] for layer in layers]
    for first, second, common_m in meetings(layers[0].blocks):
        for axis in (0, 1):
            length_m = common_m[1 - axis]
            facing = (np.abs(common_m[axis]) < TOUCHING_M) & (length_m >= TOUCHING_M)
            if not rules.exact_contacts:  # blocks that overlap slightly still touch
                facing |= (common_m[axis] >= TOUCHING_M) & (length_m > common_m[axis])
            squares = (size_m[axis, first] + size_m[axis, second])[facing] / (2 * length_m[facing])
            links.join(node[:, first[facing]], node[:, second[facing]], sheet_w_k / squares)

    through_k_w = thickness_m / (conductivity * area_m2)
    links.join(node[:-1], node[1:], 1 / through_k_w[:-1])
    sink_share = area_m2 / package.sink.side_m**2
    ambient_w_k = np.zeros(node.shape)
    ambient_w_k[-1] = 1 / (through_k_w[-1] + package.convection_k_w / sink_share)
    links.ground(node, ambient_w_k)

    margins_m = (low_m[0], stack.width_m - high_m[0], stack.height_m - high_m[1], low_m[1])
    for layer, ring, entry_k_w in zip(rim.layers, rim.entry_nodes, rim.entry_k_w, strict=True):
        for side, margin_m in enumerate(margins_m):
            outer, axis = np.abs(margin_m) < TOUCHING_M, side // 2
            half_w_k = 2 * sheet_w_k[layer] * size_m[1 - axis, outer] / size_m[axis, outer]
            edge_w_k = half_w_k / (1 + entry_k_w[side] * half_w_k.sum())
            links.join(node[layer, outer], node.size + ring[side], edge_w_k)
    links.add(node.size, rim.conductance)

    capacity_j_k = thickness_m * area_m2 * [[x.material.heat_capacity_j_m3k] for x in layers]
    capacity_j_k[-1] += package.convection_j_k * sink_share
    return Circuit(
        np.append(stack.capacity_factor * capacity_j_k, rim.capacity_j_k),
        links.matrix(),
        np.append(ambient_w_k, rim.ambient_w_k),
        inflow_w=np.zeros(node.size + stack.rim_nodes),
    )
