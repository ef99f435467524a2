"""Bounds on the input, set well above real use. docs/graph-format.md lists them."""

FILE_BYTES = 32_000_000
VALUES = 2_000_000  # in one file or parameter, with aliases and $names expanded
GRAPH_VALUES = 20_000_000  # in all the blocks' parameters together
NESTING = 32
FORMULA_LENGTH = 20_000  # characters
FORMULA_DEPTH = 150  # operations inside one another; a sum of n terms is n deep
FORMULA_OPERATIONS = 20_000  # on single numbers, in one block or parameter
SUBGRAPH_DEPTH = 16
BLOCKS = 100_000
HOPS = 100  # subgraph ports and element picks along one wire
SOURCES = 1_000  # of one sum or product
SIGNAL_SIZE = 1_000_000  # also of a matrix that a number or a diagonal stands for
MEMORY_VALUES = 250_000_000  # signals, states and parameters together: 2 GB
RATE = 1e6
TICKS = 2**53
DELAY_TICKS = 1_000_000
PROBLEMS = 200  # places at fault, after which checking stops
ROBOT_FILES = 1_000  # XML files of one robot; FILE_BYTES bounds them together
ROBOT_ELEMENTS = 200_000  # of its XML, with includes and replicas expanded
ROBOT_NESTING = 490  # MuJoCo's parser stops at 500
ROBOT_LINKS = 1_000  # of a URDF
MESH_BYTES = 200_000_000
NETWORK_BYTES = 1_000_000_000  # of an ONNX file
NETWORK_VALUES = 50_000  # in its inputs and outputs together
