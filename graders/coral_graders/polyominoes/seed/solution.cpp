// Puts each piece's bounding box on shelves, tallest first. Pieces never interlock.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <numeric>
#include <vector>

struct Piece {
    std::vector<std::pair<int, int>> cells;
    int left, top, width, height;  // the bounding box, after turning
    int x, y, turns;
};

// EVOLVE-BLOCK-START
void turn(Piece& piece, int turns) {
    int left = 1e9, top = 1e9, right = -1e9, bottom = -1e9;
    for (auto [x, y] : piece.cells) {
        for (int done = 0; done < turns; ++done) {
            std::swap(x, y);
            y = -y;
        }
        left = std::min(left, x), right = std::max(right, x);
        top = std::min(top, y), bottom = std::max(bottom, y);
    }
    piece.turns = turns;
    piece.left = left, piece.width = right - left + 1;
    piece.top = top, piece.height = bottom - top + 1;
}

// Sets x, y and turns of every piece, and returns the width and height of the box.
std::pair<int, int> pack(std::vector<Piece>& pieces) {
    int box_area = 0, width = 1;
    for (Piece& piece : pieces) {
        turn(piece, 0);
        if (piece.height > piece.width) turn(piece, 1);
        box_area += piece.width * piece.height;
        width = std::max(width, piece.width);
    }
    width = std::max(width, int(std::sqrt(box_area)));

    std::vector<int> order(pieces.size());
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return pieces[a].height > pieces[b].height; });

    int used = 0, shelf = 0, height = 0;
    for (int index : order) {
        Piece& piece = pieces[index];
        if (used + piece.width > width) used = 0, shelf = height;
        piece.x = used - piece.left;
        piece.y = shelf - piece.top;
        used += piece.width;
        height = std::max(height, shelf + piece.height);
    }
    return {width, height};
}
// EVOLVE-BLOCK-END

int main() {
    int count, size;
    if (std::scanf("%d", &count) != 1) return 1;
    std::vector<Piece> pieces(count);
    for (Piece& piece : pieces) {
        if (std::scanf("%d", &size) != 1) return 1;
        piece.cells.resize(size);
        for (auto& [x, y] : piece.cells)
            if (std::scanf("%d %d", &x, &y) != 2) return 1;
    }
    auto [width, height] = pack(pieces);
    std::printf("%d %d\n", width, height);
    for (const Piece& piece : pieces) std::printf("%d %d %d 0\n", piece.x, piece.y, piece.turns);
}
