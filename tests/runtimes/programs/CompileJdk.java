import java.io.IOException;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import javax.tools.ToolProvider;

/** Has the JDK's compiler build java.util from the JDK's own sources. Usage: FOLDER ROUNDS. Ends with its input. */
public class CompileJdk {
    public static void main(String[] arguments) throws IOException {
        Path sources = Path.of(arguments[0], "sources");
        List<String> command = new ArrayList<>(List.of("-nowarn", "-proc:none", "-XDignore.symbol.file", "--patch-module",
                "java.base=" + sources, "-d", Path.of(arguments[0], "classes").toString()));
        List<String> files = unpack(sources);
        command.addAll(files);
        for (int round = 0; round < Integer.parseInt(arguments[1]); round++) {
            if (ToolProvider.getSystemJavaCompiler().run(null, null, null, command.toArray(String[]::new)) != 0) {
                System.exit(1);
            }
        }
        System.out.println("compiled " + files.size() + " files");
        System.in.read();
    }

    static List<String> unpack(Path sources) throws IOException {
        List<String> files = new ArrayList<>();
        try (FileSystem zip = FileSystems.newFileSystem(Path.of(System.getProperty("java.home"), "lib", "src.zip"));
                Stream<Path> entries = Files.walk(zip.getPath("java.base/java/util"))) {
            for (Path entry : entries.filter(Files::isRegularFile).toList()) {
                Path copy = sources.resolve(zip.getPath("java.base").relativize(entry).toString());
                Files.createDirectories(copy.getParent());
                files.add(Files.copy(entry, copy).toString());
            }
        }
        return files;
    }
}
