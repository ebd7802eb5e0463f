/* Shows whether a compiler can build anything at all with some flags. */
int main(void)
{
    return 0;
}
