/* The kernels as Python functions. Each checks its arrays, releases the GIL, and fills arrays that the caller made.
 * The first argument is a place in PATHS. compiled.py is the only caller.
 */
#include <Python.h>

#include "kernels.h"

static Path paths[MOST_PATHS];
static int n_paths;

/* The buffers that one call holds. After the first fault, later checks do nothing. */
typedef struct {
    Py_buffer views[14];
    int count;
    bool failed;
} Call;

static void require(Call *call, bool holds, const char *message) {
    if (call->failed || holds) return;
    PyErr_SetString(PyExc_ValueError, message);
    call->failed = true;
}

static const Path *path_of(Call *call, int place) {
    require(call, place >= 0 && place < n_paths, "There is no such path.");
    return call->failed ? NULL : paths + place;
}

static Py_buffer *view_of(Call *call, PyObject *object, int flags) {
    if (call->failed) return NULL;
    Py_buffer *view = call->views + call->count;
    call->failed = PyObject_GetBuffer(object, view, flags | PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) < 0;
    call->count += !call->failed;
    return call->failed ? NULL : view;
}

/* 'f', 'd', or 'i' and 'q' for 32- and 64-bit integers; none of them if the values are misaligned or byte-swapped. */
static char type_of(const Py_buffer *view) {
    const char *format = view->format;
    format += *format == '=' || *format == (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>');
    if (strlen(format) != 1 || (view->len && (uintptr_t)view->buf % view->itemsize)) return 0;
    return *format != 'l' ? *format : view->itemsize == 8 ? 'q' : 'i';
}

static void *array(Call *call, PyObject *object, char type, Size count, int flags) {
    Py_buffer *view = view_of(call, object, flags);
    require(call, view && type_of(view) == type && view->len / view->itemsize == count,
            "An array has the wrong type or size.");
    return call->failed ? NULL : view->buf;
}

static const void *input(Call *call, PyObject *object, char type, Size count) {
    return array(call, object, type, count, 0);
}

static const void *optional(Call *call, PyObject *object, char type, Size count) {
    return object == Py_None ? NULL : input(call, object, type, count);
}

static void *output(Call *call, PyObject *object, char type, Size count) {
    return array(call, object, type, count, PyBUF_WRITABLE);
}

static const int64_t *numbers_below(Call *call, PyObject *object, Size count, Size bound) {
    const int64_t *numbers = input(call, object, 'q', count);
    bool stray = false;
    for (Size i = 0; numbers && i < count; i++) stray |= (uint64_t)numbers[i] >= (uint64_t)bound;
    require(call, !stray, "An index is out of range.");
    return numbers;
}

static Rows rows_of(Call *call, PyObject *object) {
    Py_buffer *view = view_of(call, object, 0);
    require(call, view && view->ndim == 2 && view->shape[1] > 0 && (type_of(view) == 'f' || type_of(view) == 'd'),
            "Rows must be a matrix of float32 or float64.");
    return call->failed ? (Rows){0} : (Rows){view->buf, type_of(view) == 'd', view->shape[0], view->shape[1]};
}

static Points points_of(Call *call, PyObject *rows, PyObject *factors, int distance) {
    Points points = {rows_of(call, rows), NULL};
    if (distance == COSINE) points.factors = input(call, factors, 'd', points.rows.count);
    return points;
}

static References references_of(Call *call, const Path *path, PyObject *tuple) {
    References references = {0};
    PyObject *rows, *factors, *centre, *axes, *packed;
    int distance, route;
    if (call->failed || !PyArg_ParseTuple(tuple, "OOiOdiOO", &rows, &factors, &distance, &centre, &references.scale,
                                          &route, &axes, &packed)) {
        call->failed = true;
        return references;
    }
    require(call, distance >= EUCLIDEAN && distance <= COSINE, "There is no such distance.");
    references.distance = (Distance)distance, references.route = (Route)route, references.bytes = path->bytes;
    references.points = points_of(call, rows, factors, distance);
    const Size count = references.points.rows.count, width = references.points.rows.width;
    require(call, count <= INT32_MAX - BLOCK, "There are too many rows for one index.");
    require(call,
            route == FLOAT_SCAN || (route == BOXES && count > 0 && width <= MOST_BOXED_WIDTH) ||
                (route == BYTE_SCAN && path->bytes && is_squared(references.distance) && width <= MOST_BYTE_WIDTH),
            "These rows cannot take that route.");
    references.centre = input(call, centre, 'd', width);
    if (route == BOXES) references.axes = input(call, axes, 'f', width * rounded_up(width, HEAD));
    references.packed = output(call, packed, 'f', packed_size(references.route, count, width));
    return references;
}

static PyObject *ended(Call *call) {
    while (call->count) PyBuffer_Release(call->views + --call->count);
    return call->failed ? NULL : Py_NewRef(Py_None);
}

/* Run a kernel without the GIL, unless a check has failed. It is false if memory ran out. */
#define UNLOCKED(call, kernel)                                                                                         \
    if (!(call).failed) {                                                                                              \
        PyThreadState *thread = PyEval_SaveThread();                                                                   \
        (call).failed = !(kernel);                                                                                     \
        PyEval_RestoreThread(thread);                                                                                  \
        if ((call).failed) PyErr_NoMemory();                                                                           \
    }

static PyObject *room_to_pack(PyObject *module, PyObject *arguments) {
    int route;
    Py_ssize_t count, width;
    if (!PyArg_ParseTuple(arguments, "inn", &route, &count, &width)) return NULL;
    return PyLong_FromSsize_t(packed_size((Route)route, count, width));
}

static PyObject *project(PyObject *module, PyObject *arguments) {
    int place;
    PyObject *tuple, *rows, *factors, *result;
    if (!PyArg_ParseTuple(arguments, "iO!OOO", &place, &PyTuple_Type, &tuple, &rows, &factors, &result)) return NULL;
    Call call = {0};
    const Path *path = path_of(&call, place);
    const References references = references_of(&call, path, tuple);
    const Points points = points_of(&call, rows, factors, references.distance);
    require(&call, references.axes && points.rows.width == references.points.rows.width, "These rows have no axes.");
    float *heads = output(&call, result, 'f', points.rows.count * HEAD);
    UNLOCKED(call, (path->project(&references, &points, heads), true));
    return ended(&call);
}

static PyObject *arrange(PyObject *module, PyObject *arguments) {
    int place;
    PyObject *matrix, *numbers;
    Py_ssize_t count, part;
    if (!PyArg_ParseTuple(arguments, "iOOnn", &place, &matrix, &numbers, &count, &part)) return NULL;
    Call call = {0};
    const Path *path = path_of(&call, place);
    const Rows heads = rows_of(&call, matrix);
    require(&call, !heads.doubles && heads.width == HEAD && heads.count <= INT32_MAX && part > 0 && part <= INT32_MAX,
            "These rows cannot be arranged.");
    numbers_below(&call, numbers, count, heads.count);
    int64_t *order = output(&call, numbers, 'q', count);
    UNLOCKED(call, (path->arrange(heads.values, order, count, part), true));
    return ended(&call);
}

static PyObject *pack(PyObject *module, PyObject *arguments) {
    int place;
    PyObject *tuple, *numbers;
    Py_ssize_t start, stop;
    if (!PyArg_ParseTuple(arguments, "iO!nnO", &place, &PyTuple_Type, &tuple, &start, &stop, &numbers)) return NULL;
    Call call = {0};
    const Path *path = path_of(&call, place);
    const References references = references_of(&call, path, tuple);
    const Size count = references.points.rows.count;
    const bool ends_a_block = stop == count || (stop < count && stop % BLOCK == 0);
    require(&call, start >= 0 && start % BLOCK == 0 && stop >= start && ends_a_block, "These rows cannot be packed.");
    const int64_t *order = references.route == BOXES ? numbers_below(&call, numbers, stop - start, count) : NULL;
    UNLOCKED(call, path->pack(&references, order, start, stop));
    return ended(&call);
}

static PyObject *nest(PyObject *module, PyObject *arguments) {
    int place;
    PyObject *tuple;
    if (!PyArg_ParseTuple(arguments, "iO!", &place, &PyTuple_Type, &tuple)) return NULL;
    Call call = {0};
    const Path *path = path_of(&call, place);
    const References references = references_of(&call, path, tuple);
    require(&call, references.route == BOXES, "These rows have no boxes.");
    UNLOCKED(call, (path->nest(&references), true));
    return ended(&call);
}

static PyObject *search(PyObject *module, PyObject *arguments) {
    int place;
    PyObject *tuple, *rows, *factors, *own_rows, *spans, *radii, *among, *found, *distances;
    Py_ssize_t k;
    if (!PyArg_ParseTuple(arguments, "iO!(OOOOOO)nOO", &place, &PyTuple_Type, &tuple, &rows, &factors, &own_rows,
                          &spans, &radii, &among, &k, &found, &distances))
        return NULL;
    Call call = {0};
    const Path *path = path_of(&call, place);
    const References references = references_of(&call, path, tuple);
    Queries queries = {.points = points_of(&call, rows, factors, references.distance), .k = k};
    require(&call, queries.points.rows.width == references.points.rows.width, "The queries have other columns.");
    require(&call, k > 0 && k <= INT32_MAX, "k is out of range.");
    const Size count = queries.points.rows.count, n_answers = (spans == Py_None ? 1 : 2) * count;
    queries.own_rows = optional(&call, own_rows, 'q', count);
    if (spans != Py_None) queries.spans = numbers_below(&call, spans, 2 * count, references.points.rows.count + 1);
    queries.radii = optional(&call, radii, 'd', n_answers);
    queries.among = optional(&call, among, '?', references.points.rows.count);
    queries.found = output(&call, found, 'q', call.failed ? 0 : n_answers * k);
    queries.distances = output(&call, distances, 'd', call.failed ? 0 : n_answers * k);
    Effort effort = {0};
    UNLOCKED(call, path->search(&references, &queries, &effort));
    Py_XDECREF(ended(&call));
    return call.failed ? NULL : Py_BuildValue("nn", (Py_ssize_t)effort.screened, (Py_ssize_t)effort.measured);
}

static PyObject *lengths(PyObject *module, PyObject *arguments) {
    int place;
    PyObject *matrix, *result;
    if (!PyArg_ParseTuple(arguments, "iOO", &place, &matrix, &result)) return NULL;
    Call call = {0};
    const Path *path = path_of(&call, place);
    const Rows rows = rows_of(&call, matrix);
    double *found = output(&call, result, 'd', rows.count);
    UNLOCKED(call, path->lengths(rows, found));
    return ended(&call);
}

static PyObject *class_sums(PyObject *module, PyObject *arguments) {
    int place;
    PyObject *matrix, *classes, *row_weights, *factors, *totals, *origins, *sums, *scatters;
    Py_ssize_t n_classes;
    if (!PyArg_ParseTuple(arguments, "iOOOnOOOOO", &place, &matrix, &classes, &row_weights, &n_classes, &factors,
                          &totals, &origins, &sums, &scatters))
        return NULL;
    Call call = {0};
    const Path *path = path_of(&call, place);
    const Rows rows = rows_of(&call, matrix);
    const Size side = rounded_up(rows.width, TILE_SIDE);
    const int64_t *codes = numbers_below(&call, classes, rows.count, n_classes);
    const double *weights = optional(&call, row_weights, 'd', rows.count);
    ClassSums result = {.n_classes = n_classes, .totals = output(&call, totals, 'd', n_classes)};
    result.factors = optional(&call, factors, 'd', 2 * n_classes);
    result.origins = output(&call, origins, 'd', n_classes * rows.width);
    result.sums = output(&call, sums, 'd', n_classes * rows.width);
    result.scatters = output(&call, scatters, 'd', (result.factors ? 2 : n_classes) * side * side);
    UNLOCKED(call, path->class_sums(rows, codes, weights, &result));
    return ended(&call);
}

static PyObject *graph_sums(PyObject *module, PyObject *arguments) {
    int place, spreads;
    PyObject *matrix, *anchors, *index, *weights, *result;
    Py_ssize_t count, k;
    if (!PyArg_ParseTuple(arguments, "iOnnOOOpO", &place, &matrix, &count, &k, &anchors, &index, &weights, &spreads,
                          &result))
        return NULL;
    Call call = {0};
    const Path *path = path_of(&call, place);
    const Rows rows = rows_of(&call, matrix);
    const char type = rows.doubles ? 'd' : 'f';
    Graph graph = {.count = count, .k = k, .anchors = numbers_below(&call, anchors, count, rows.count)};
    graph.index = numbers_below(&call, index, count * k, rows.count);
    graph.weights = input(&call, weights, type, count * k);
    void *sums = output(&call, result, type, (spreads ? count : rows.count) * rows.width);
    UNLOCKED(call, (path->graph_sums(rows, &graph, spreads, sums), true));
    return ended(&call);
}

static PyObject *soft_votes(PyObject *module, PyObject *arguments) {
    int place;
    PyObject *found, *weights, *odds;
    Py_ssize_t count, k;
    double softness, near_copy;
    if (!PyArg_ParseTuple(arguments, "iOnnddOO", &place, &found, &count, &k, &softness, &near_copy, &weights, &odds))
        return NULL;
    Call call = {0};
    const Path *path = path_of(&call, place);
    require(&call, count > 0 && k >= 3, "A vote needs an anchor, and 3 places on each side.");
    const double *distances = input(&call, found, 'd', 2 * count * k);
    float *shares = output(&call, weights, 'f', 2 * count * k);
    double *log_odds = output(&call, odds, 'd', count);
    UNLOCKED(call, (path->soft_votes(distances, count, k, softness, near_copy, shares, log_odds), true));
    return ended(&call);
}

static PyObject *margin_loss(PyObject *module, PyObject *arguments) {
    int place;
    PyObject *matrix, *targets, *anchors, *others, *result, *gradient;
    Py_ssize_t k, n_impostors;
    double push, rounding;
    if (!PyArg_ParseTuple(arguments, "iOnOnOOddOO", &place, &matrix, &k, &targets, &n_impostors, &anchors, &others,
                          &push, &rounding, &result, &gradient))
        return NULL;
    Call call = {0};
    const Path *path = path_of(&call, place);
    const Rows rows = rows_of(&call, matrix);
    require(&call, rows.doubles && rows.width % 8 == 0, "Rows must be float64, with a multiple of 8 columns.");
    Margins margins = {.n_targets = k, .n_impostors = n_impostors, .push = push, .rounding = rounding};
    margins.targets = numbers_below(&call, targets, rows.count * k, rows.count);
    margins.anchors = input(&call, anchors, 'q', n_impostors);
    margins.others = numbers_below(&call, others, n_impostors, rows.count);
    double *loss = output(&call, result, 'd', 1), *forces = output(&call, gradient, 'd', rows.count * rows.width);
    UNLOCKED(call, path->margin_loss(rows, &margins, loss, forces));
    return ended(&call);
}

static const int32_t *small_numbers_below(Call *call, PyObject *object, Size count, Size bound) {
    const int32_t *numbers = input(call, object, 'i', count);
    uint32_t highest = 0;
    for (Size i = 0; numbers && i < count; i++) highest = (uint32_t)numbers[i] > highest ? (uint32_t)numbers[i] : highest;
    require(call, highest < bound && bound <= INT32_MAX, "An index is out of range.");
    return numbers;
}

static PyObject *tree_credits(PyObject *module, PyObject *arguments) {
    int place;
    PyObject *matrix, *leaves, *columns, *thresholds, *outputs, *credits, *result;
    Py_ssize_t n_trees, per_tree, n_outputs;
    if (!PyArg_ParseTuple(arguments, "iOnn(OOOOO)nO", &place, &matrix, &n_trees, &per_tree, &leaves, &columns,
                          &thresholds, &outputs, &credits, &n_outputs, &result))
        return NULL;
    Call call = {0};
    const Path *path = path_of(&call, place);
    const Rows rows = rows_of(&call, matrix);
    const Size count = n_trees * per_tree;
    Splits splits = {.n_trees = n_trees, .per_tree = per_tree, .leaves = input(&call, leaves, 'i', count)};
    splits.columns = small_numbers_below(&call, columns, count, rows.width);
    splits.thresholds = input(&call, thresholds, 'f', count);
    splits.outputs = small_numbers_below(&call, outputs, count, n_outputs);
    splits.credits = input(&call, credits, 'i', 2 * count);
    int32_t *sums = output(&call, result, 'i', rows.count * n_outputs);
    UNLOCKED(call, path->tree_credits(rows, &splits, n_outputs, sums));
    return ended(&call);
}

static Covariances covariances_of(Call *call, PyObject *rows, PyObject *columns, float smooth, float rough) {
    const Rows given = rows_of(call, rows), points = rows_of(call, columns);
    require(call, !given.doubles && !points.doubles && points.count == given.width && points.width % BLOCK == 0,
            "These rows cannot be compared with these points.");
    return (Covariances){given, points.values, points.width, smooth, rough};
}

static PyObject *add_covariances(PyObject *module, PyObject *arguments) {
    int place;
    float smooth, rough;
    Py_ssize_t count;
    PyObject *rows, *columns, *result, *split;
    if (!PyArg_ParseTuple(arguments, "iOOffnOO", &place, &rows, &columns, &smooth, &rough, &count, &result, &split))
        return NULL;
    Call call = {0};
    const Path *path = path_of(&call, place);
    const Covariances given = covariances_of(&call, rows, columns, smooth, rough);
    require(&call, count >= 0 && count <= given.padded, "There are not that many points.");
    float *total = output(&call, result, 'f', given.rows.count * count);
    float *parts = split == Py_None ? NULL : output(&call, split, 'f', 3 * given.rows.count * count);
    UNLOCKED(call, (path->add_covariances(&given, count, total, parts), true));
    return ended(&call);
}

static PyObject *covariance_sums(PyObject *module, PyObject *arguments) {
    int place;
    float smooth, rough;
    Py_ssize_t n_outcomes;
    PyObject *rows, *columns, *weights, *result;
    if (!PyArg_ParseTuple(arguments, "iOOffnOO", &place, &rows, &columns, &smooth, &rough, &n_outcomes, &weights, &result))
        return NULL;
    Call call = {0};
    const Path *path = path_of(&call, place);
    const Covariances given = covariances_of(&call, rows, columns, smooth, rough);
    const double *coefficients = input(&call, weights, 'd', n_outcomes * given.padded);
    double *sums = output(&call, result, 'd', given.rows.count * n_outcomes);
    UNLOCKED(call, path->covariance_sums(&given, coefficients, n_outcomes, sums));
    return ended(&call);
}

static PyObject *address(PyObject *module, PyObject *object) {
    Py_buffer view;
    if (PyObject_GetBuffer(object, &view, PyBUF_SIMPLE) < 0) return NULL;
    void *start = view.buf;
    PyBuffer_Release(&view);
    return PyLong_FromVoidPtr(start);
}

static PyMethodDef functions[] = {
    {"room_to_pack", room_to_pack, METH_VARARGS, NULL},
    {"project", project, METH_VARARGS, NULL},
    {"arrange", arrange, METH_VARARGS, NULL},
    {"pack", pack, METH_VARARGS, NULL},
    {"nest", nest, METH_VARARGS, NULL},
    {"search", search, METH_VARARGS, NULL},
    {"lengths", lengths, METH_VARARGS, NULL},
    {"class_sums", class_sums, METH_VARARGS, NULL},
    {"graph_sums", graph_sums, METH_VARARGS, NULL},
    {"soft_votes", soft_votes, METH_VARARGS, NULL},
    {"margin_loss", margin_loss, METH_VARARGS, NULL},
    {"tree_credits", tree_credits, METH_VARARGS, NULL},
    {"add_covariances", add_covariances, METH_VARARGS, NULL},
    {"covariance_sums", covariance_sums, METH_VARARGS, NULL},
    {"address", address, METH_O, NULL},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_native", .m_size = -1, .m_methods = functions};

PyMODINIT_FUNC PyInit__native(void) {
    n_paths = find_paths(paths);
    PyObject *module = PyModule_Create(&definition), *offered = PyDict_New();
    bool done = module && offered;
    for (int i = 0; done && i < n_paths; i++) {
        PyObject *speeds = Py_BuildValue("ii", paths[i].lanes, paths[i].bytes ? paths[i].bytes->speed_up : 0);
        done = speeds && PyDict_SetItemString(offered, paths[i].name, speeds) == 0;
        Py_XDECREF(speeds);
    }
    done = done && PyModule_AddObjectRef(module, "PATHS", offered) == 0 &&
           PyModule_AddIntMacro(module, TILE_SIDE) == 0;
#ifdef Py_GIL_DISABLED
    /* Nothing here changes after this call. */
    done = done && PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED) == 0;
#endif
    Py_XDECREF(offered);
    if (!done) Py_CLEAR(module);
    return module;
}
